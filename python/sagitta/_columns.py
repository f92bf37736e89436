"""Turns a caller's columns into the arrays that the library takes."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import InputError

Table = Mapping[str, ArrayLike | None]
Kind = tuple[tuple[str, ...], tuple[str, ...]]  # The required and the optional columns.

POINTS = (
    ("x", "y", "z"),
    ("layer", "sigma_u", "sigma_v", "stereo", "q_tot", "time", "slope", "offsets"),
)
CLUSTERS = (
    ("sector", "row", "pad", "time"),
    ("sigma_pad", "sigma_time", "q_max", "q_tot", "flags", "offsets"),
)
_WHOLE = {"layer": "u2", "sector": "u2", "row": "u2", "flags": "u1", "offsets": "u8"}
# DLPack's types of device: the CPU's own memory, and that which CUDA or ROCm has pinned.
_HOSTS = (1, 3, 11)
# For CUDA, its managed memory and ROCm: the back end, and the number of the default stream. An
# array's owner makes that stream wait for its own work, and Kokkos's default instance waits for it.
_GPUS = {2: ("cuda", 1), 13: ("cuda", 1), 10: ("hip", 0)}


class Hits(TypedDict, total=False):
    """The columns of space points or of clusters, and the tables that tracks are extended to."""

    x: ArrayLike
    y: ArrayLike
    z: ArrayLike
    layer: ArrayLike | None
    sigma_u: ArrayLike | None
    sigma_v: ArrayLike | None
    stereo: ArrayLike | None
    sector: ArrayLike
    row: ArrayLike
    pad: ArrayLike
    time: ArrayLike
    sigma_pad: ArrayLike | None
    sigma_time: ArrayLike | None
    q_max: ArrayLike | None
    q_tot: ArrayLike | None
    flags: ArrayLike | None
    offsets: ArrayLike | None
    its: Any
    trd: Any


def is_on_device(values: Any) -> bool:
    """Whether an array says through DLPack that it is not in the host's memory."""
    # Arrow has the method too, but refuses it for a column with missing values.
    if not hasattr(values, "__dlpack_device__") or hasattr(values, "__arrow_c_array__"):
        return False
    return values.__dlpack_device__()[0] not in _HOSTS


def numbers(name: str, values: Any) -> NDArray[Any]:
    """A column on the host as a flat array of its own type."""
    if is_on_device(values):
        raise InputError(f"{name} is on a GPU, but is needed on the host")
    only_dlpack = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
    array = np.from_dlpack(values) if only_dlpack else np.asarray(values)
    if array.dtype.kind not in "biuf" or sum(size > 1 for size in array.shape) > 1:
        found = f"{array.dtype} in the shape {array.shape}"
        raise InputError(f"{name} must be a column of numbers, but has {found}")
    return array.ravel()


def _column(name: str, values: Any) -> NDArray[Any]:
    array = numbers(name, values)
    dtype = np.dtype(_WHOLE.get(name, "f4"))
    with np.errstate(invalid="ignore", over="ignore"):
        column = np.require(array, dtype, ["C", "A"])
    if dtype.kind == "u" and array.dtype != dtype:
        # A value that does not fit must not turn into a valid one.
        column = np.where(column == array, column, dtype.type(np.iinfo(dtype).max))
    return column


def _capsule(name: str, values: Any, backend: str) -> Any:
    if not is_on_device(values):
        raise InputError(f"{name} is on the host, but other columns are on a GPU")
    device = int(values.__dlpack_device__()[0])
    needed, stream = _GPUS.get(device, (None, None))
    if needed != backend:
        place = f"a {needed} device" if needed else f"a device of DLPack's type {device}"
        raise InputError(
            f"{name} is on {place}, but the back end is {backend}; copy it to the host"
        )
    return values.__dlpack__(stream=stream)


def convert(table: Table, kind: Kind, device_backend: str | None = None) -> dict[str, Any]:
    """The columns of a table of `POINTS` or `CLUSTERS`, copied only if their types differ.

    With `device_backend`, all but the offsets are on its device, and become DLPack capsules.
    """
    required, optional = kind
    given = {name: values for name, values in table.items() if values is not None}
    if missing := [name for name in required if name not in given]:
        raise InputError(f"{', '.join(required)} are needed, but {missing[0]} is missing")
    if unknown := [name for name in given if name not in required + optional]:
        raise InputError(f"{unknown[0]} is none of the columns {', '.join(required + optional)}")
    return {
        name: _capsule(name, values, device_backend)
        if device_backend and name != "offsets"
        else _column(name, values)
        for name, values in given.items()
    }
