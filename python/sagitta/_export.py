"""Flat columns with offsets as the tables of pandas and Awkward."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def counts_of(offsets: NDArray[Any]) -> NDArray[np.int64]:
    return np.diff(offsets).astype(np.int64)


def places_of(offsets: NDArray[Any]) -> NDArray[np.int64]:
    """Each row's number within its event."""
    starts = np.repeat(offsets[:-1].astype(np.int64), counts_of(offsets))
    return np.arange(len(starts), dtype=np.int64) - starts


def keys_of(labels: Mapping[str, Any], ids: NDArray[Any], offsets: NDArray[Any]) -> dict[str, Any]:
    """Each row's event, and its run if the table /events in `labels` has one."""
    keys = {name: labels[name] for name in ("run", "subrun") if name in labels} | {"event": ids}
    return {name: np.repeat(values, counts_of(offsets)) for name, values in keys.items()}


def native(column: Any) -> Any:
    """In the machine's byte order, which both libraries need."""
    if not isinstance(column, np.ndarray):
        return column
    return column.astype(column.dtype.newbyteorder("="), copy=False)


def as_lists(values: Any, offsets: NDArray[Any]) -> Any:
    import awkward as ak

    return ak.unflatten(native(values), counts_of(offsets))


def as_records(columns: Mapping[str, Any]) -> Any:
    import awkward as ak

    return ak.zip({name: native(column) for name, column in columns.items()}, depth_limit=1)


def as_frame(columns: Mapping[str, NDArray[Any]]) -> Any:
    """A column with several values in a row becomes several, as `state_0` to `state_4`."""
    import pandas as pd

    flat = {}
    for name, column in columns.items():
        if column.ndim == 1:
            flat[name] = native(column)
        else:
            flat.update({f"{name}_{i}": part for i, part in enumerate(native(column).T)})
    return pd.DataFrame(flat)
