"""Events in memory."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _detector, _export, _hdf5, _truth
from ._columns import numbers
from ._core import ConfigError, InputError
from ._fields import fields_of
from ._hdf5 import Group, PathLike
from ._tables import OF_HITS, Reading, Rows, aligned

Units = Literal["um", "mm", "cm", "m"]
# In the order in which reconstruction prefers them.
INPUTS = ("tpc_clusters", "hits", "tpc_packed", "tpc_digits", "tpc_pages")
MATCHED = {"its": "its_hits", "trd": "trd_tracklets"}
BEAM = ("beam_x", "beam_y", "beam_z", "beam_slope_x", "beam_slope_y", "beam_sigma_z")
RUN = ("bz", "readout", *BEAM)


def labels_of(hits: Rows) -> Group:
    """The table /events."""
    return Group({"id" if name == "event" else name: v for name, v in hits.keys.items()})


def _stored(rows: Rows) -> Group:
    table = {name: numbers(name, values) for name, values in rows.table().items()}
    return Group({name: v.astype("u1") if v.dtype == bool else v for name, v in table.items()})


class Events(Mapping[str, Any]):
    """The content of an event file: its tables by name, each a dict of NumPy arrays.

    `events["hits"]["x"]` is the column /hits/x, and `attrs` has the file's attributes. Both may be
    changed. `simulate` and `read_events` give such events, and this makes them from tables.

    `hits` is a pandas frame, an Awkward array, an Arrow table, an array of records or a mapping of
    columns. It has space points `x`, `y`, `z` or clusters `sector`, `row`, `pad`, `time`, and any
    optional columns of an event file. Its events are told apart by a list for each, by a column
    `event` or by `offsets`. Other columns are ignored.

    The truth is its column `particle_id`, with noise as 0, negative or empty. `particles` is a
    table with `particle_id`, `charge`, and `px`, `py`, `pz` or `pt`, `eta`, `phi`. It may have
    `vx`, `vy`, `vz`, `pdg` and `primary`. Instead, each hit may repeat those of its particle.

    `its` and `trd` are tables of silicon hits and tracklets around a TPC. `columns` says what the
    tables call a column, as in `{"x": "gx"}`, with None to ignore one. `units` is that of lengths
    in the tables. `detector` and `run` are as for `replace`.

    >>> events = sagitta.Events(frame, detector="cms-pixel", bz=3.8, units="mm")
    """

    def __init__(
        self,
        hits: Any,
        particles: Any = None,
        *,
        its: Any = None,
        trd: Any = None,
        columns: Mapping[str, str | None] | None = None,
        units: Units = "cm",
        detector: _detector.Detector | None = None,
        **run: Any,
    ) -> None:
        reading = Reading(columns, units)
        fields = fields_of(hits if particles is None else particles)
        is_nested = any(reading.find(fields, f"{_truth.PREFIX}{name}") for name in ("px", "pt"))
        has_table = particles is not None or is_nested
        may_repeat = not has_table and reading.find(fields, "particle_id", OF_HITS)
        more = ("id", "weight", "particle_id", *(_truth.OF_PARTICLES if may_repeat else ()))
        main = reading.hits(hits, more)
        tables = {"tpc_clusters" if "pad" in main.columns else "hits": main}
        for name, table in zip(MATCHED.values(), (its, trd), strict=True):
            if table is not None:
                rows = reading.hits(table, ["particle_id"], is_matched=True)
                tables[name] = aligned(rows, main, name)
        known = None
        if has_table:
            rows = _truth.read_particles(reading, fields, _truth.PREFIX if is_nested else "")
            known = aligned(rows, main, "particles")
        reading.finish()
        if known := _truth.link(list(tables.values()), known):
            known.columns["primary"] = _truth.primaries(known.columns, run)
            tables["particles"] = known
        self._root = Group({name: _stored(rows) for name, rows in tables.items()})
        self._root.attrs["format_version"] = _hdf5.FORMAT_VERSION
        if main.keys:
            self._root["events"] = labels_of(main)
        self._root = self.replace(detector=detector, **run)._root

    @classmethod
    def _of(cls, root: Group) -> Events:
        events = cls.__new__(cls)
        events._root = root
        return events

    def __getitem__(self, name: str) -> Any:
        return self._root[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._root)

    def __len__(self) -> int:
        """The number of tables; that of the events is `len(events.ids)`."""
        return len(self._root)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Events) and _is_same(self._root, other._root)

    def __repr__(self) -> str:
        return f"<{len(self.ids)} events with {', '.join(self)}>"

    @property
    def attrs(self) -> dict[str, Any]:
        """The attributes of the file, such as `detector` and `bz`."""
        return self._root.attrs

    @property
    def hits(self) -> dict[str, NDArray[Any]]:
        """The table that is reconstructed: clusters, points, packed clusters, digits or pages."""
        table: Group = next(self._root[name] for name in INPUTS if name in self._root)
        return table

    @property
    def ids(self) -> NDArray[Any]:
        """Each event's id, which by default is its number."""
        if "id" in self._root.get("events", {}):
            return np.ravel(self._root["events"]["id"])
        return np.arange(np.size(self.hits.get("offsets", [0, 0])) - 1)

    def replace(self, *, detector: _detector.Detector | None = None, **run: Any) -> Events:
        """The same arrays with other attributes.

        `detector` is a preset's name, a TOML file or a mapping. `run` may give `bz`, `readout`,
        `beam_x`, `beam_y`, `beam_z`, `beam_sigma_z`, `beam_slope_x` and `beam_slope_y`, in cm and
        tesla. `bz` takes the place of a field map too.
        """
        if unknown := [name for name in run if name not in RUN]:
            raise ConfigError(f"{unknown[0]} is none of detector, {', '.join(RUN)}")
        root = copy.copy(self._root)
        root.attrs = self.attrs | {name: one for name, one in run.items() if one is not None}
        if run.get("bz") is not None:
            root.pop("field", None)
        if detector is not None:
            root.attrs.pop("detector_toml", None)
            root.attrs.update(_detector.attributes_of(_detector.load(detector)))
        return Events._of(root)

    def write(self, path: PathLike) -> None:
        """Writes an event file, in HDF5."""
        _hdf5.write(self._root, path)

    def _rows(self, name: str | None) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
        if name is not None and name not in self:
            raise InputError(f"the events have no table {name}, but {', '.join(self)}")
        columns = dict(self.hits if name is None else self[name])
        offsets = columns.pop("offsets", None)
        if offsets is None or any(len(column) != offsets[-1] for column in columns.values()):
            raise InputError(f"{name or 'that table'} has no rows for each event")
        if name == "particles":
            columns["particle"] = _export.places_of(offsets) + 1
        return columns, offsets

    def to_pandas(self, table: str | None = None) -> Any:
        """A frame of the hits or of another table, with the ids in a column `event`.

        That of `"particles"` has a column `particle`, which joins it to the hits.
        """
        columns, offsets = self._rows(table)
        keys = _export.keys_of(self.get("events", {}), self.ids, offsets)
        return _export.as_frame(keys | columns)

    def to_awkward(self, table: str | None = None) -> Any:
        """An Awkward array with a list for each event: of its hits, or of another table's rows."""
        columns, offsets = self._rows(table)
        return _export.as_lists(_export.as_records(columns), offsets)


def _is_same(a: Any, b: Any) -> bool:
    if not isinstance(a, Mapping) or not isinstance(b, Mapping):
        return np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == "f")
    if hasattr(a, "attrs") and not _is_same(a.attrs, getattr(b, "attrs", {})):
        return False
    return a.keys() == b.keys() and all(_is_same(a[name], b[name]) for name in a)
