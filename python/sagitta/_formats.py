"""Events from a file of any format."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from . import _hdf5
from ._command import command
from ._core import ConfigError, Error, InputError
from ._detector import Detector
from ._events import INPUTS, Events, Units
from ._hdf5 import PathLike

_TREES = ("TTree", "ROOT::RNTuple")


def _split(path: PathLike) -> tuple[Path, str | None]:
    """The file and the tree of FILE.root:TREE."""
    named = re.fullmatch(r"(.*\.root):(.+)", os.fspath(path))
    return (Path(named[1]), named[2]) if named and not Path(path).exists() else (Path(path), None)


def format_of(path: PathLike) -> Literal["hdf5", "parquet", "root", "text"]:
    """By the file's content. A folder is one of Parquet files."""
    import h5py

    file = _split(path)[0]
    if file.is_dir():
        return "parquet"
    try:
        with file.open("rb") as stream:
            start = stream.read(5)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from error
    if start.startswith(b"PAR1"):
        return "parquet"
    if start == b"root\0":
        return "root"
    return "hdf5" if start.startswith(b"\x89HDF") or h5py.is_hdf5(file) else "text"


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Whatever a library raises for a damaged file becomes an error that names the file."""
    try:
        yield
    except (ConfigError, ImportError, MemoryError, Warning):
        raise
    except Exception as error:
        cause = error if isinstance(error, Error) else f"cannot be read: {error}"
        raise InputError(f"{path}: {cause}") from error


def _open(path: PathLike, role: str, files: ExitStack) -> tuple[Any, Any]:
    """The table in a file, and a ROOT file's tree of particles if it has one."""
    file, tree = _split(path)
    kind = format_of(path)
    with _naming(path):
        if kind == "parquet":
            import pyarrow.parquet

            return pyarrow.parquet.read_table(file), None
        if kind != "root":
            raise InputError(f"the {role} must be in a Parquet or a ROOT file, as the hits are")
        import uproot

        root = files.enter_context(uproot.open({file: None}))
        trees = [name for name, of in root.classnames(cycle=False).items() if of in _TREES]
        tree = tree or (trees[0] if len(trees) == 1 else role)
        if tree not in trees:
            raise InputError(f"has the trees {', '.join(trees) or 'none'}; name one as {file}:TREE")
        return root[tree], root[
            "particles"
        ] if "particles" in trees and tree != "particles" else None


def read_hdf5(path: PathLike) -> Events:
    root = _hdf5.read(path)
    if not any(name in root for name in INPUTS):
        raise InputError(f"{path}: has none of {', '.join(INPUTS)}; it holds: {', '.join(root)}")
    return Events._of(root)


def read_events(
    path: PathLike,
    particles: Any = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    units: Units | None = None,
    detector: Detector | None = None,
    **run: Any,
) -> Events:
    """Reads an event file, or a table of hits in Parquet, ROOT or text. The content tells which.

    For Parquet and ROOT the arguments are those of `Events`, and `particles` may be a path too.
    `"FILE.root:TREE"` names a tree. Otherwise it is the file's only one or that called `hits`, with
    the truth from one called `particles`. Text goes through `sagitta import`, and needs `detector`
    and `bz`. For an event file, `detector` and `run` replace its own.

    >>> events = sagitta.read_events("hits.parquet", detector="cms-pixel", bz=3.8)
    """
    kind = format_of(path)
    if kind == "hdf5":
        if particles is not None or columns or units:
            raise ConfigError(f"{path}: an event file takes no particles, columns or units")
        return read_hdf5(path).replace(detector=detector, **run)
    if kind == "text":
        if detector is None or run.get("bz") is None:
            raise InputError(
                f"{path}: is not HDF5, Parquet or ROOT; as text it needs detector and bz"
            )
        if particles is not None and not isinstance(particles, str | os.PathLike):
            raise ConfigError(f"{path}: the particles of a text file must be in one too")
        with command("import") as call:
            output = call.folder / "events.h5"
            options: dict[str, Any] = {"particles": particles, "columns": columns or None}
            options |= {"units": units, "detector": detector, "bz": run["bz"]}
            call.run(Path(path).absolute(), output=output, **options)
            return read_hdf5(output).replace(**run)
    with ExitStack() as files:
        hits, beside = _open(path, "hits", files)
        if isinstance(particles, str | os.PathLike):
            particles = _open(particles, "particles", files)[0]
        with _naming(path):
            known = beside if particles is None else particles
            events = Events(hits, known, columns=columns, units=units or "cm", **run)
    return events.replace(detector=detector)
