"""Turns a caller's columns into the arrays that the library takes."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import InputError

Table = Mapping[str, ArrayLike | None]

POINTS = (
    ("x", "y", "z"),
    ("layer", "sigma_u", "sigma_v", "stereo", "q_tot", "time", "slope", "offsets"),
)
CLUSTERS = (
    ("sector", "row", "pad", "time"),
    ("sigma_pad", "sigma_time", "q_max", "q_tot", "flags", "offsets"),
)
_WHOLE = {"layer": "u2", "sector": "u2", "row": "u2", "flags": "u1", "offsets": "u8"}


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
    its: Table | None
    trd: Table | None


def _column(name: str, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or sum(size > 1 for size in array.shape) > 1:
        found = f"{array.dtype} in the shape {array.shape}"
        raise InputError(f"{name} must be a column of numbers, but has {found}")
    dtype = np.dtype(_WHOLE.get(name, "f4"))
    with np.errstate(invalid="ignore", over="ignore"):
        column = np.require(array.ravel(), dtype, ["C", "A"])
    if dtype.kind == "u" and array.dtype != dtype:
        # A value that does not fit must not turn into a valid one.
        column = np.where(column == array.ravel(), column, dtype.type(np.iinfo(dtype).max))
    return column


def convert(table: Table, kind: tuple[tuple[str, ...], tuple[str, ...]]) -> dict[str, NDArray[Any]]:
    """The columns of a table of `POINTS` or `CLUSTERS`, copied only if their types differ."""
    required, optional = kind
    given = {name: values for name, values in table.items() if values is not None}
    if missing := [name for name in required if name not in given]:
        raise InputError(f"{', '.join(required)} are needed, but {missing[0]} is missing")
    if unknown := [name for name in given if name not in required + optional]:
        raise InputError(f"{unknown[0]} is none of the columns {', '.join(required + optional)}")
    return {name: _column(name, values) for name, values in given.items()}
