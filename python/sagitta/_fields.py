"""Reaches the columns of any library's table in one way, without importing that library."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import is_on_device, numbers
from ._core import InputError

Fields = dict[str, Callable[[], Any]]  # A column is read only when it is asked for.
Counts = NDArray[np.int64]


def is_awkward(values: Any) -> bool:
    return type(values).__module__.startswith("awkward")


def _leaves(array: Any, prefix: str = "") -> Iterator[tuple[str, Callable[[], Any]]]:
    for name in array.fields:
        if getattr(array[name], "fields", None):
            yield from _leaves(array[name], f"{prefix}{name}.")
        else:
            yield prefix + name, partial(array.__getitem__, name)


def _branch(tree: Any, name: str) -> Any:
    return tree[name].array()


def fields_of(table: Any) -> Fields:
    """The columns by their names. Those of nested records are called as in `hits.x`."""
    if is_awkward(table):
        return dict(_leaves(table))
    if type(table).__module__.startswith("uproot"):
        paths = table.keys()
        return {path.split("/")[-1]: partial(_branch, table, path) for path in paths}
    found: Fields = {}
    if hasattr(table, "reset_index") and hasattr(table, "columns"):
        for level, name in enumerate(table.index.names):
            if name is not None or table.index.nlevels > 1:
                found[str(name or f"level_{level}")] = partial(table.index.get_level_values, level)
    if isinstance(table, Mapping):
        names = [name for name in table if table[name] is not None]
    elif isinstance(table, np.ndarray) and table.dtype.names:
        names = list(table.dtype.names)
    elif hasattr(table, "column_names") or hasattr(table, "columns"):
        names = list(table.column_names if hasattr(table, "column_names") else table.columns)
    else:
        raise InputError(f"a table with named columns is needed, not a {type(table).__name__}")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the table has two columns called {twice[0]}")
    for name in names:
        if hasattr(table, "column_names") and "struct<" in str(table[name].type):
            import awkward as ak

            found.update(_leaves(ak.from_arrow(table[name]), f"{name}."))
        else:
            found[str(name)] = partial(table.__getitem__, name)
    return found


def flatten(name: str, values: Any) -> tuple[Any, Counts | None]:
    """A column's values, masked where they are missing, and the lengths of any lists."""
    if is_on_device(values):
        return values, None
    counts = None
    if hasattr(values, "null_count") and hasattr(values, "type"):  # Arrow
        import awkward as ak

        is_dictionary = hasattr(values.type, "index_type")
        values = ak.from_arrow(values.cast(values.type.value_type) if is_dictionary else values)
    if is_awkward(values):
        import awkward as ak

        if values.ndim > 2:
            raise InputError(f"{name} must have a list for each event, but has {values.type}")
        if values.ndim == 2:
            counts = ak.to_numpy(ak.fill_none(ak.num(values), 0)).astype(np.int64)
            values = ak.flatten(values)
        values = ak.to_numpy(values)
    elif hasattr(values, "isna") and values.dtype.kind in "iu" and values.isna().any():
        # As floats, long ids would lose digits.
        values = np.ma.array(np.asarray(values.fillna(0)), mask=np.asarray(values.isna()))
    elif _has_lists(values):
        lists = [numbers(name, one) for one in values]
        counts = np.array([len(one) for one in lists], np.int64)
        values = np.concatenate([one for one in lists if len(one)] or [np.empty(0)])
    column = numbers(name, values)
    if np.ma.is_masked(values):
        return np.ma.array(column, mask=np.ma.getmaskarray(values).ravel()), counts
    return column, counts


def unmasked(values: Any) -> Any:
    """With NaN for what is missing, which makes a hit invalid."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def _has_lists(values: Any) -> bool:
    holds_objects = isinstance(values, list | tuple) or getattr(values, "dtype", None) == "O"
    return holds_objects and isinstance(next(iter(values), None), list | np.ndarray)
