"""The content of an HDF5 file in memory."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from . import _core

PathLike = str | os.PathLike[str]
FORMAT_VERSION = 1
# The groups whose data sets all have a row for each hit or particle.
_TABLES = (
    *("hits", "tpc_clusters", "tpc_true_clusters", "tpc_digits", "its_hits", "trd_tracklets"),
    *("particles", "true_vertices", "reference_tracks"),
)


class Group(dict[str, Any]):
    """Arrays and groups by their names, with the attributes in `attrs`."""

    def __init__(self, items: Mapping[str, Any] | None = None, **attrs: Any) -> None:
        super().__init__(items or {})
        self.attrs = attrs


@contextmanager
def whole_or_absent(path: PathLike) -> Iterator[Path]:
    """A place to write to, which becomes `path` only if all goes well."""
    target = Path(path).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise _core.InputError(f"{path}: is no regular file, or its folder does not exist")
    with tempfile.TemporaryDirectory(prefix=".sagitta-", dir=target.parent) as folder:
        yield Path(folder, target.name)
        Path(folder, target.name).replace(target)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return value.decode(errors="replace").rstrip() if isinstance(value, bytes) else value


def _read(item: Any, name: str, widths: dict[str, int]) -> Any:
    """Notes in `widths` each data set of numbers, with the values in its rows."""
    import h5py

    if isinstance(item, h5py.Group):
        group = Group({key: _read(item[key], f"{name}/{key}", widths) for key in item})
    elif item.dtype.names:
        records = item[...]
        group = Group({key: records[key] for key in item.dtype.names})
    else:
        if item.dtype.kind in "iuf" and item.ndim in (1, 2) and item.size:
            widths[name] = item.shape[1] if item.ndim == 2 else 1
        return item[...]
    group.attrs = {key: _plain(value) for key, value in item.attrs.items()}
    return group


def _tidy(root: Group, path: str, widths: dict[str, int]) -> None:
    """Checks what was read, and gives each table flat columns and offsets however it was stored."""
    rows = {}
    for name in root.keys() & _TABLES:
        table = root[name]
        if not isinstance(table, Group):
            raise _core.InputError(f"{path}: /{name} must be a group of columns")
        table.attrs.pop("offsets", None)
        for key, column in table.items():
            if isinstance(column, np.ndarray) and column.ndim == 2 and 1 in column.shape:
                table[key] = column.ravel()
        if first := next((key for key in ("x", "pad", "px", "pt") if key in table), None):
            rows[f"/{name}/offsets"] = np.size(table[first])
            widths[f"/{name}/{first}"] = 1
    for name, offsets in _core.check_file(path, widths, rows).items():
        root[name.split("/")[1]]["offsets"] = np.array(offsets, np.uint64)


def read(path: PathLike, only: tuple[str, ...] | None = None) -> Group:
    """A whole file, or its attributes and the members that `only` names."""
    import h5py

    # The library and h5py may share one HDF5, and then cannot have the file open together.
    try:
        _core.check_file(os.fspath(path), {}, {})
    except _core.InputError as error:
        if "locking flag" in str(error):
            raise _core.InputError(f"{path}: is open in h5py; close it first") from error
        raise
    widths: dict[str, int] = {}
    try:
        with h5py.File(path) as file:
            names = [name for name in file if only is None or name in only]
            root = Group({name: _read(file[name], f"/{name}", widths) for name in names})
            root.attrs = {key: _plain(value) for key, value in file.attrs.items()}
    except (OSError, KeyError, RuntimeError) as error:
        raise _core.InputError(f"{path}: cannot be read: {error}") from error
    if (version := root.attrs.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise _core.InputError(f"{path}: format_version is {version}, not {FORMAT_VERSION}")
    _tidy(root, os.fspath(path), widths)
    return root


def _write(group: Mapping[str, Any], into: Any) -> None:
    into.attrs.update(getattr(group, "attrs", {}))
    for name, item in group.items():
        if isinstance(item, Mapping):
            _write(item, into.create_group(name))
        else:
            into[name] = item


def write(root: Mapping[str, Any], path: PathLike) -> None:
    import h5py

    with whole_or_absent(path) as place, h5py.File(place, "w") as file:
        _write(root, file)
