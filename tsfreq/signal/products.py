"""Matrix products of many rows with one matrix."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float

from tsfreq.signal.arrays import AnyArray


def matmul(
    values: Float[AnyArray, "*row inner"],
    matrix: Float[AnyArray, "inner outer"],
    precision: str | None = None,
) -> Float[Array, "*row outer"]:
    """`values @ matrix`, with a gradient that runs faster on a CPU."""
    values = jnp.asarray(values)
    product = _matmul(values.reshape(-1, values.shape[-1]), jnp.asarray(matrix), precision)
    return product.reshape(*values.shape[:-1], matrix.shape[1])


# TPUs and recent GPUs round the inputs of a float32 product unless told not to.
exact_matmul = functools.partial(matmul, precision="highest")


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def _matmul(values: Any, matrix: Any, precision: str | None) -> Array:
    return jnp.matmul(values, matrix, precision=precision)


@functools.partial(_matmul.defjvp, symbolic_zeros=True)
def _matmul_jvp(precision: str | None, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The product rule, laid out so that its transpose, which is the gradient, runs fast.

    The matrix's gradient is `values.T @ cotangent`, but XLA's fast CPU kernels take no transposed
    left side. So the narrower of those two is copied into transposed form first.
    """
    (values, matrix), (values_change, matrix_change) = primals, tangents
    terms = []
    if not isinstance(values_change, SymbolicZero):
        terms.append(jnp.matmul(values_change, matrix, precision=precision))
    if not isinstance(matrix_change, SymbolicZero):
        dot = functools.partial(jnp.tensordot, precision=precision)
        if matrix.shape[0] <= matrix.shape[1]:
            terms.append(dot(_copied_transpose(values), matrix_change, (0, 0)))
        else:
            terms.append(_copied_transpose(dot(_stored(matrix_change.T), values, (1, 1))))
    return _matmul(values, matrix, precision), functools.reduce(jnp.add, terms)


@jax.custom_jvp
def gram(rows: Float[Array, "row inner"]) -> Float[Array, "row row"]:
    """`rows @ rows.T`. It is symmetric, so its gradient takes one product in place of two."""
    return rows @ _copied_transpose(rows)


@gram.defjvp
def _gram_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    (rows,), (change,) = primals, tangents
    half = _stored(change @ rows.T)
    return gram(rows), half + _copied_transpose(half)


_stored = jax.lax.optimization_barrier


def _copied_transpose(matrix: Any) -> Array:
    """`matrix.T`, which XLA may not fold into the products on either side."""
    return _stored(_stored(matrix).T)
