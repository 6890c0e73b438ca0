"""Matrix products of many rows with one matrix."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def matmul(
    values: Float[ArrayLike, "*row inner"],
    matrix: Float[ArrayLike, "inner outer"],
    precision: str | None = None,
) -> Float[Array, "*row outer"]:
    """`values @ matrix`, with a gradient that runs faster on a CPU."""
    values = jnp.asarray(values)
    product = _matmul(values.reshape(-1, values.shape[-1]), jnp.asarray(matrix), precision)
    return product.reshape(*values.shape[:-1], -1)


# TPUs and recent GPUs round the inputs of a float32 product unless told not to.
exact_matmul = functools.partial(matmul, precision="highest")
_stored = jax.lax.optimization_barrier


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _matmul(values: Array, matrix: Array, precision: str | None) -> Array:
    return jnp.matmul(values, matrix, precision=precision)


def _forward(values: Array, matrix: Array, precision: str | None) -> tuple[Array, tuple]:
    return _matmul(values, matrix, precision), (values, matrix)


def _backward(precision: str | None, saved: tuple, cotangent: Array) -> tuple[Array, Array]:
    """XLA's fast CPU kernels take no transposed left side, so the narrower side is copied."""
    values, matrix = saved

    def across_rows(narrow: Array, wide: Array) -> Array:
        return jnp.matmul(_stored(_stored(narrow).T), wide, precision=precision)

    if values.shape[1] <= cotangent.shape[1]:
        gradient = across_rows(values, cotangent)
    else:
        gradient = _stored(across_rows(cotangent, values)).T
    return jnp.matmul(cotangent, matrix.T, precision=precision), gradient


_matmul.defvjp(_forward, _backward)
