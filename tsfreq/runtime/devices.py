"""Which devices do the work, and how it is divided among them and into chunks."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float

from tsfreq.errors import TsfreqError
from tsfreq.runtime.forks import refuse_inherited_jax
from tsfreq.settings import Settings, setting

AXIS = "data"
_MOST_CPU_DEVICES = 16
# How many activations a chunk holds. A CPU wants them in its cache; an accelerator, a whole batch.
_CPU_CHUNK, _ACCELERATOR_CHUNK = 2**22, 2**30
_LEAST_CPU_SHARE = 2**17


@dataclasses.dataclass(frozen=True)
class Runtime(Settings):
    """Where and how a model runs. These change results by rounding only, and are never saved."""

    devices: int | None = setting(None, "Devices to use on each host. Default: all.", least=1)
    chunk: int | None = setting(None, "Sequences that a device works on at a time.", least=1)
    progress: bool = setting(True, "Report progress on standard error.")
    logs: str | None = setting(None, "A folder for TensorBoard events. For train: logs, in --out.")

    def prepare(self) -> None:
        """Checks that JAX can run, and sets up the CPU's devices. Call it before JAX is used."""
        refuse_inherited_jax()
        _split_processor(self.devices)

    def chunk_size(self, activations: int, lanes: int) -> int:
        """How many items of `lanes` sequences make a chunk."""
        self.prepare()
        return max(1, (self.chunk or chunk_budget() // activations) // lanes)

    def mesh(self, activations: int, parameters: int = 0) -> Mesh:
        """The devices for work of that size.

        On a CPU, small work is not worth dividing. Nor is a step whose main cost is to update its
        `parameters`, since every device repeats that.
        """
        self.prepare()
        count = self.devices or jax.local_device_count()
        if count > jax.local_device_count():
            raise TsfreqError(
                f"--devices is {count}, but JAX sees {jax.local_device_count()}. Ask for fewer."
            )
        if jax.default_backend() == "cpu" and not self.devices and jax.process_count() == 1:
            count = max(1, min(count, activations // max(_LEAST_CPU_SHARE, parameters)))
        hosts = range(jax.process_count())
        return _mesh(tuple(device for host in hosts for device in jax.local_devices(host)[:count]))

    def single(self) -> Mesh:
        """One device on each host, for work whose pace the host sets."""
        return _mesh(tuple(self.mesh(0).devices.reshape(jax.process_count(), -1)[:, 0]))


@functools.cache
def _mesh(devices: tuple[Any, ...]) -> Mesh:
    return Mesh(np.array(devices), (AXIS,), axis_types=(jax.sharding.AxisType.Auto,))


@functools.cache
def _split_processor(count: int | None) -> None:
    """Makes each core a device, since XLA leaves all but one idle on small operations.

    It does nothing once JAX has started, or if the user has chosen a number of CPU devices.
    """
    chosen = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen or jax.config.values["jax_num_cpu_devices"] >= 0 or jax.distributed.is_initialized():
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", min(count or cores or 1, _MOST_CPU_DEVICES))


def chunk_budget() -> int:
    return _CPU_CHUNK if jax.default_backend() == "cpu" else _ACCELERATOR_CHUNK


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Puts a copy of every array on each device. All hosts must hold the same values."""
    sharding = NamedSharding(mesh, PartitionSpec())
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)
    place = functools.partial(jax.make_array_from_process_local_data, sharding)
    return jax.tree.map(lambda array: place(np.asarray(array), np.shape(array)), tree)


class Resident[Tree]:
    """Arrays on the host, with one copy on each set of devices that has asked for them."""

    def __init__(self, host: Tree) -> None:
        self.host = host
        self._copies: dict[Mesh, Tree] = {}

    def on(self, mesh: Mesh) -> Tree:
        if mesh not in self._copies:
            self._copies[mesh] = replicate(self.host, mesh)
        return self._copies[mesh]

    def __getstate__(self) -> dict[str, Any]:
        return {"host": self.host, "_copies": {}}


def padded(array: Array, multiple: int) -> Array:
    """Appends zeros until the leading axis is a multiple of `multiple`."""
    return jnp.pad(array, [(0, -len(array) % multiple)] + [(0, 0)] * (array.ndim - 1))


def in_chunks(tree: Any, most: int) -> Any:
    """Divides the leading axis into equal chunks of at most `most` items, padded with zeros."""
    count = -(-len(jax.tree.leaves(tree)[0]) // most)
    return jax.tree.map(lambda a: padded(a, count).reshape(count, -1, *a.shape[1:]), tree)


@dataclasses.dataclass(frozen=True)
class Share:
    """One device's share of work that all `devices` can see. For use inside `shard_map`."""

    devices: int

    def part(self, tree: Any) -> Any:
        """This device's part of the leading axis. Zeros pad it, so all parts have one size."""

        def own(array: Array) -> Array:
            parts = padded(array, self.devices).reshape(self.devices, -1, *array.shape[1:])
            return jax.lax.dynamic_index_in_dim(parts, jax.lax.axis_index(AXIS), keepdims=False)

        return tree if self.devices == 1 else jax.tree.map(own, tree)

    def total(self, tree: Any) -> Any:
        """The sum over devices. On one device, `psum` would still copy every array."""
        return tree if self.devices == 1 else jax.lax.psum(tree, AXIS)

    def whole(self, part: Array, count: int, axis: int) -> Array:
        """Joins every device's part along `axis`, and drops the padding."""
        joined = jax.lax.all_gather(part, AXIS, axis=axis, tiled=True)
        return jax.lax.slice_in_dim(joined, 0, count, axis=axis)

    def mean(
        self, function: Callable[..., Array], *arrays: Float[Array, "group item feature"]
    ) -> Float[Array, ""]:
        """This device's addend to the mean of `function` over the groups.

        `function` may compare all items of a group with each other. It is run and differentiated a
        chunk at a time, so that its activations are never all in memory.
        """
        groups, items, features = arrays[0].shape

        def total(chunk: Any) -> Array:
            weights, *views = chunk
            return weights @ jax.vmap(function)(*views)

        own = self.part((jnp.full(groups, 1 / groups, jnp.float32), *arrays))
        size = max(1, chunk_budget() // (items * (32 * items + 16 * features)))
        if len(own[0]) <= 4 * size:  # Small enough to keep, which also compiles faster.
            return total(own)
        return jax.lax.map(_with_early_gradient(total), in_chunks(own, size)).sum()


def _with_early_gradient(function: Callable[[Any], Array]) -> Callable[[Any], Array]:
    """A scalar `function` whose gradient is found with its value, so that only that is kept."""

    def with_change(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
        value, gradient = jax.value_and_grad(function)(*primals)
        changes = jax.tree.map(lambda slope, step: (slope * step).sum(), gradient, *tangents)
        return value, jax.tree.reduce(jnp.add, changes)

    early = jax.custom_jvp(function)
    early.defjvp(with_change)
    return early
