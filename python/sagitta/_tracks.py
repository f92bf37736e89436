"""The result of a reconstruction."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core, _export, _hdf5
from ._hdf5 import Group, PathLike

TableName = Literal["tracks", "vertices", "v0s", "hits"]

_LISTS = ("hit", "its", "trd")
_OF_HITS = ("hit_residual", "hit_sigma", "hit_in_fit")
_PREFIXES = {"vertices": "vertex_", "v0s": "v0_"}


def _place(name: str) -> tuple[str, str]:
    """The group and the data set of a column in a track file."""
    for group, prefix in _PREFIXES.items():
        if name.startswith(prefix):
            return group, name.removeprefix(prefix)
    if name in _OF_HITS:
        return "track_hits", name.removeprefix("hit_")
    if name.startswith("cut_"):
        return "cuts", {"cut_offsets": "offsets", "cut_times": "time"}[name]
    return "events" if name in ("status", "rejected_hits") else "tracks", name


def _is_of_tracks(name: str) -> bool:
    return _place(name)[0] == "tracks" and not name.endswith(("offsets", "_index"))


class Tracks(Mapping[str, NDArray[Any]]):
    """The columns of a track file as NumPy arrays, by key or as attributes.

    Event `i` owns the tracks from `offsets[i]` up to `offsets[i + 1]`. `status` and `rejected_hits`
    have a value for each event. The columns of the vertices start with `vertex_`, and those of the
    V0s with `v0_`. With `residuals`, `hit_residual`, `hit_sigma` and `hit_in_fit` have a row for
    each of `hit_index`.
    """

    def __init__(
        self,
        columns: dict[str, NDArray[Any]],
        rest: Group | None = None,
        unwritten: Iterable[str] = (),
    ) -> None:
        self._columns = columns
        self._rest = Group() if rest is None else rest  # What else their file holds.
        self._unwritten = frozenset(unwritten)  # The columns that it lacks.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Tracks({})) | state)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"tracks have no column {name!r}")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        """The number of columns; that of the tracks is `len(tracks.pt)`."""
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tracks) and all(np.array_equal(self[c], other[c]) for c in self)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"<{len(self.pt)} tracks in {len(self.status)} events>"

    @property
    def attrs(self) -> dict[str, Any]:
        """What made the tracks: the attributes of a track file, such as `configuration`."""
        return self._rest.attrs

    @property
    def ids(self) -> NDArray[Any]:
        """Each event's id, which by default is its number."""
        return np.ravel(self._rest.get("events", {}).get("id", np.arange(len(self.status))))

    @property
    def clusters(self) -> dict[str, NDArray[Any]] | None:
        """The clusters that `hit_index` names, if the input was digits, pages or packed."""
        return self._rest.get("tpc_clusters")

    def hits(self, track: int) -> NDArray[np.uint32]:
        """A track's rows of the input, counted within its event, in the order of flight."""
        track = range(len(self.pt))[track]
        return self.hit_index[self.hit_offsets[track] : self.hit_offsets[track + 1]]

    def _table(self, table: str) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
        """The columns without lists, and each event's range in them."""
        if table == "tracks":
            own = {n: v for n, v in self.items() if _is_of_tracks(n) and len(v) == len(self.pt)}
            return own, self.offsets
        if table == "hits":
            track = np.repeat(_export.places_of(self.offsets), _export.counts_of(self.hit_offsets))
            fitted = {n.removeprefix("hit_"): self[n] for n in _OF_HITS if len(self[n])}
            return {"track": track, "hit": self.hit_index, **fitted}, self.hit_offsets[self.offsets]
        if table not in _PREFIXES:
            raise _core.ConfigError(f"{table!r} is none of tracks, vertices, v0s and hits")
        own = {_place(name)[1]: self[name] for name in self if _place(name)[0] == table}
        return own, own.pop("offsets")

    def _lists(self) -> dict[str, Any]:
        lists = {
            f"{name}_index": _export.as_lists(self[f"{name}_index"], self[f"{name}_offsets"])
            for name in _LISTS
        }
        fitted = [name for name in _OF_HITS if len(self[name])]
        return lists | {name: _export.as_lists(self[name], self.hit_offsets) for name in fitted}

    def _flat(self, table: str, with_lists: bool = False) -> dict[str, Any]:
        columns, offsets = self._table(table)
        keys = _export.keys_of(self._rest.get("events", {}), self.ids, offsets)
        if table == "tracks":
            keys["track"] = _export.places_of(offsets)
            columns["hits"] = _export.counts_of(self.hit_offsets)
            columns |= self._lists() if with_lists else {}
        elif table == "vertices":
            keys["vertex"] = _export.places_of(offsets)
        return keys | columns

    def to_awkward(self, table: TableName = "tracks") -> Any:
        """An Awkward array of events, each a list of tracks with their lists of hits.

        `table` may instead name the vertices, the V0s, or the hits on tracks with their residuals.
        """
        columns, offsets = self._table(table)
        lists = self._lists() if table == "tracks" else {}
        return _export.as_lists(_export.as_records(columns | lists), offsets)

    def to_pandas(self, table: TableName = "tracks") -> Any:
        """A frame with a row for each track, vertex, V0, or hit on a track.

        `event` is the event's id, and `track`, `vertex` and `hit` count within it. A column with
        several values in a row becomes several, as `state_0` to `state_4`.
        """
        return _export.as_frame(self._flat(table))

    def to_parquet(self, path: PathLike, table: TableName = "tracks") -> None:
        """Writes the rows of `to_pandas` to a Parquet file, with each track's lists of hits."""
        import awkward as ak
        import pyarrow.parquet

        records = _export.as_records(self._flat(table, with_lists=True))
        with _hdf5.whole_or_absent(path) as place:
            pyarrow.parquet.write_table(ak.to_arrow_table(records, extensionarray=False), place)

    def to_root(self, path: PathLike) -> None:
        """Writes a ROOT file with the TTrees `tracks`, `vertices` and `v0s`.

        Their entries are the rows of `to_pandas`, with each track's lists of hits. Its residuals
        along u and v are the lists `hit_residual_0` and `hit_residual_1`.
        """
        import awkward as ak
        import uproot

        with _hdf5.whole_or_absent(path) as place, uproot.recreate(place.open("w+b")) as file:
            for table in ("tracks", *_PREFIXES):
                branches = self._flat(table, with_lists=True)
                for name in ("hit_residual", "hit_sigma"):  # uproot cannot write lists of pairs.
                    if (pairs := branches.pop(name, None)) is not None:
                        branches |= {f"{name}_{i}": pairs[:, :, i] for i in range(2)}
                types = {
                    name: v.type.content
                    if isinstance(v, ak.Array)
                    else np.dtype((v.dtype, v.shape[1:]))
                    for name, v in branches.items()
                }
                tree = file.mktree(table, types)
                if len(branches["event"]):
                    tree.extend(branches)

    def write(self, path: PathLike) -> None:
        """Writes a track file, in HDF5."""
        root = Group(self._rest, **self.attrs)
        for name in self:
            if name not in self._unwritten:
                group, column = _place(name)
                root[group] = {**root.get(group, {}), column: self[name]}
        _hdf5.write(root, path)


def _absent(name: str, empty: NDArray[Any], found: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """What the library gives for a column that a file does not have."""
    group = _place(name)[0]
    events, tracks = len(found["offsets"]) - 1, len(found["hit_offsets"]) - 1
    if name.endswith("offsets"):
        rows = 1 + (tracks if group == "tracks" else events)
    elif group in _PREFIXES:
        rows = len(found.get(f"{_PREFIXES[group]}z", ()))
    else:
        rows = events if group == "events" else tracks if _is_of_tracks(name) else 0
    return np.full((rows, *empty.shape[1:]), -1 if name == "vertex" else 0, empty.dtype)


def read_tracks(path: PathLike) -> Tracks:
    """Reads a track file. A column that it lacks is 0, or -1 for `vertex`."""
    root = _hdf5.read(path)
    if not {"offsets", "hit_offsets", "hit_index"} <= set(root.get("tracks", ())):
        raise _core.InputError(
            f"{path}: has no /tracks with their hits; it holds: {', '.join(root)}"
        )
    empty = _core.no_tracks()
    found = {}
    for name, like in empty.items():
        group, column = _place(name)
        if column in root.get(group, {}):
            values = root[group].pop(column)
            found[name] = values.astype(like.dtype, copy=False).reshape(-1, *like.shape[1:])
    tracks = max(len(found["hit_offsets"]) - 1, 0)
    rows = {"/tracks/offsets": tracks, "/tracks/hit_offsets": len(found["hit_index"])}
    _core.check_file(os.fspath(path), {}, rows)
    for name, values in found.items():
        if _is_of_tracks(name) and len(values) != tracks:
            raise _core.InputError(f"{path}: /tracks/{name} has {len(values)} rows, not {tracks}")
    columns = {n: found[n] if n in found else _absent(n, like, found) for n, like in empty.items()}
    return Tracks(columns, root, empty.keys() - found.keys())
