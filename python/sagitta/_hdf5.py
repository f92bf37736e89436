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


def _read(item: Any, checker: _core.Reader, name: str) -> Any:
    import h5py

    if isinstance(item, h5py.Group):
        for key in item:
            checker.has(f"{name}/{key}")  # Raises if a link leads nowhere.
        group = Group({key: _read(item[key], checker, f"{name}/{key}") for key in item})
    elif item.dtype.names:
        records = item[...]
        group = Group({key: records[key] for key in item.dtype.names})
    else:
        if item.dtype.kind in "iuf" and item.ndim in (1, 2) and item.size:
            checker.stored_rows(name, item.shape[1] if item.ndim == 2 else 1)
        return item[...]
    group.attrs = {key: _plain(value) for key, value in item.attrs.items()}
    if name[1:] in _TABLES:
        _tidy(group, checker, name)
    return group


def _tidy(table: Group, checker: _core.Reader, name: str) -> None:
    """Gives a table flat columns and its offsets, however it was stored."""
    table.pop("offsets", None)
    table.attrs.pop("offsets", None)
    for key, column in table.items():
        if isinstance(column, np.ndarray) and column.ndim == 2 and 1 in column.shape:
            table[key] = column.ravel()
    if first := next((key for key in ("x", "pad", "px", "pt") if key in table), None):
        rows = checker.stored_rows(f"{name}/{first}", 1)
        table["offsets"] = np.array(checker.offsets(f"{name}/offsets", rows), np.uint64)


def read(path: PathLike, only: tuple[str, ...] | None = None) -> Group:
    """A whole file, or its attributes and the members that `only` names."""
    import h5py

    checker = _core.Reader(os.fspath(path))
    try:
        with h5py.File(path) as file:
            names = [n for n in file if (only is None or n in only) and checker.has(f"/{n}")]
            root = Group({name: _read(file[name], checker, f"/{name}") for name in names})
            root.attrs = {key: _plain(value) for key, value in file.attrs.items()}
    except (OSError, KeyError, RuntimeError) as error:
        raise _core.InputError(f"{path}: cannot be read: {error}") from error
    if (version := root.attrs.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise _core.InputError(f"{path}: format_version is {version}, not {FORMAT_VERSION}")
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
