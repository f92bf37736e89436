"""Finds the known columns in a user's table, and parts its rows into events."""

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import CLUSTERS, POINTS, is_on_device
from ._core import ConfigError, InputError
from ._fields import Counts, Fields, fields_of, flatten, unmasked

KEYS = ("run", "subrun", "event")
OF_HITS = "(hits?[._])?"  # What may come before the name of a column.
_OTHER_NAMES = {
    "event": "(i_?)?(event|evt)(_?(id|no|nr|num|number|index))?",
    "run": "run_?(id|no|nr|num|number)",
    "subrun": "spill|lumi(_block|_section|nosityblock)?",
    "particle_id": "particle",
    "id": "hit_id",
    "charge": "q",
    "primary": "is_primary",
    "pdg": "particle_type|pdg_?(id|code)",
}
_MAY_BE_EVENTS = (
    ".*(event|evt).*|level_0|(ev|entry|trigger|(time_?)?frame|tf)(_?(id|no|nr|number))?"
)
_LENGTHS = ("x", "y", "z", "sigma_u", "sigma_v", "vx", "vy", "vz")
_IN_A_CM = {"um": 1e4, "mm": 10, "cm": 1, "m": 0.01}


@dataclass
class Rows:
    """Flat columns in the order of their events. `keys` has each event's run, subrun and number."""

    columns: dict[str, Any]
    offsets: NDArray[np.int64]
    keys: dict[str, NDArray[Any]]

    @property
    def events(self) -> int:
        return len(self.offsets) - 1

    def event_of_each(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(self.events), np.diff(self.offsets))

    def table(self) -> dict[str, Any]:
        return {**self.columns, "offsets": self.offsets.astype(np.uint64)}


def offsets_of(counts: Any) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def whole_numbers(name: str, values: Any) -> NDArray[Any]:
    """Ids as integers. Floats are taken only if they cannot have lost digits."""
    array: NDArray[Any] = np.asarray(values)
    if array.dtype.kind != "f":
        return array
    wrong = (array != np.floor(array)) | (np.abs(array) > 2.0 ** (np.finfo(array.dtype).nmant + 1))
    if wrong.any():
        raise InputError(
            f"{name} has the value {array[wrong][0]} as {array.dtype}; ids must be whole numbers, "
            "and long ones must be stored as integers"
        )
    return array.astype(np.int64)


class Reading:
    """How a user's tables are read: what their columns are called, and the unit of lengths."""

    def __init__(self, columns: Mapping[str, str | None] | None = None, units: str = "cm") -> None:
        if units not in _IN_A_CM:
            raise ConfigError(f"units is {units!r}, but must be one of {', '.join(_IN_A_CM)}")
        self._given = dict(columns or {})
        self._used: set[str] = set()
        self._in_a_cm = _IN_A_CM[units]

    def find(self, fields: Fields, name: str, prefix: str = "") -> str | None:
        """What a table calls a column. `prefix` is a pattern for what comes before the name."""
        if name in self._given and (self._given[name] is None or self._given[name] in fields):
            self._used.add(name)
            return self._given[name]
        free = [field for field in fields if field not in self._given.values()]
        for pattern in (name, _OTHER_NAMES.get(name, name)):
            found = [f for f in free if re.fullmatch(f"{prefix}({pattern})", f.strip(), re.I)]
            if len(found) > 1 and name not in found:
                rivals = " and ".join(found)
                raise InputError(f"{rivals} may each be {name}; give columns={{{name!r}: NAME}}")
            if found:
                return name if name in found else found[0]
        return "entry" if name == "event" and {"entry", "subentry"} <= fields.keys() else None

    def finish(self) -> None:
        """Refuses an entry of `columns` that no table had a use for."""
        for name, field in self._given.items():
            if name not in self._used and field is not None:
                raise InputError(
                    f"columns gives {name} as {field!r}, but no table has that as such"
                )

    def hits(self, table: Any, more: Iterable[str] = (), is_matched: bool = False) -> Rows:
        """Clusters if the table has all their columns, else space points, with those of `more`."""
        fields, prefix = fields_of(table), OF_HITS
        has_clusters = not is_matched and all(self.find(fields, n, prefix) for n in CLUSTERS[0])
        required, optional = CLUSTERS if has_clusters else POINTS
        unused = () if is_matched or has_clusters else ("time", "slope")
        if missing := [name for name in required if not self.find(fields, name, prefix)]:
            raise InputError(
                f"hits need x, y, z or sector, row, pad, time, but {missing[0]} is missing among "
                f"{', '.join(fields) or 'no columns'}; columns={{{missing[0]!r}: NAME}} names it"
            )
        names = [name for name in (*required, *optional, *more) if name not in unused]
        return self.rows(fields, names, prefix)

    def rows(self, fields: Fields, names: Iterable[str], prefix: str) -> Rows:
        """Those of the columns that the table has, of which there must be one."""
        found = {name: self.find(fields, name, prefix) for name in (*names, "offsets")}
        found |= {name: self.find(fields, name, f"({prefix})?") for name in KEYS}
        read = {name: flatten(field, fields[field]()) for name, field in found.items() if field}
        offsets = read.pop("offsets", (None, None))[0]
        keys = {name: read.pop(name) for name in KEYS if name in read}
        if any(counts is not None for _, counts in read.values()):
            # Beside lists, these two are the event's own.
            read = {n: v for n, v in read.items() if n not in ("id", "weight") or v[1] is not None}
        columns = {name: self._in_cm(name, values) for name, (values, _) in read.items()}
        counts = common_counts({name: counts for name, (_, counts) in read.items()})
        size = _common_length(columns)
        if counts is not None or offsets is not None:
            offsets = offsets_of(counts) if offsets is None else _checked_offsets(offsets, size)
            own = {n: _key(n, v) for n, (v, _) in keys.items() if len(v) == len(offsets) - 1}
            return Rows(columns, offsets, own)
        if "event" not in keys:
            for field in fields.keys() - found.values():
                if re.fullmatch(_MAY_BE_EVENTS, field, re.I) and "event" not in self._given:
                    raise InputError(
                        f"{field} may tell events apart; give columns={{'event': {field!r}}}, or "
                        "columns={'event': None} if all rows are one event"
                    )
        if not keys:
            return Rows(columns, np.array([0, size]), {})
        labels = {name: _key(name, values) for name, (values, _) in keys.items()}
        _common_length(columns | labels)
        return _grouped(columns, labels)

    def _in_cm(self, name: str, values: Any) -> Any:
        values = values if name == "particle_id" else unmasked(values)
        if name not in _LENGTHS or self._in_a_cm == 1:
            return values
        return (values if is_on_device(values) else values.astype(float)) / self._in_a_cm


def common_counts(counts: Mapping[str, Counts | None]) -> Counts | None:
    """The lengths of the lists, in which all columns must agree."""
    (first, expected), *others = counts.items()
    for name, own in others:
        if (own is None) != (expected is None):
            raise InputError(f"only one of {first} and {name} has a list for each event")
        if own is not None and expected is not None and not np.array_equal(own, expected):
            raise InputError(f"the lists of {name} are not as long as those of {first}")
    return expected


def _common_length(columns: Mapping[str, Any]) -> int:
    (first, expected), *others = ((name, len(values)) for name, values in columns.items())
    for name, size in others:
        if size != expected:
            raise InputError(f"{name} has {size} rows, but {first} has {expected}")
    return expected


def _checked_offsets(values: Any, size: int) -> NDArray[np.int64]:
    offsets = _key("offsets", values).astype(np.int64)
    if len(offsets) == 0 or offsets[0] != 0 or offsets[-1] != size or (np.diff(offsets) < 0).any():
        raise InputError(f"offsets must rise from 0 to the number of rows, which is {size}")
    return offsets


def _key(name: str, values: Any) -> NDArray[Any]:
    if is_on_device(values):
        raise InputError(f"{name} is on a GPU, but is needed on the host")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has missing values")
    return whole_numbers(name, values)


def _starts(labels: Iterable[NDArray[Any]], size: int) -> NDArray[np.intp]:
    is_new = np.arange(size) == 0
    for values in labels:
        is_new[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(is_new)


def _grouped(columns: dict[str, Any], labels: dict[str, NDArray[Any]]) -> Rows:
    """Events keep their order if each is in one piece, and are otherwise sorted."""
    size = _common_length(labels)
    starts = _starts(labels.values(), size)
    pieces = np.stack([values[starts].astype(np.int64) for values in labels.values()], axis=1)
    if len(np.unique(pieces, axis=0)) < len(pieces):
        if any(map(is_on_device, columns.values())):
            raise InputError("on a GPU, the rows of each event must be together")
        order = np.lexsort(list(labels.values())[::-1])
        columns = {name: values[order] for name, values in columns.items()}
        labels = {name: values[order] for name, values in labels.items()}
        starts = _starts(labels.values(), size)
    return Rows(columns, np.append(starts, size), {n: v[starts] for n, v in labels.items()})


def aligned(rows: Rows, hits: Rows, noun: str) -> Rows:
    """Another table's rows in the events of the hits: by their numbers, else by their order."""
    shared = [name for name in KEYS if name in rows.keys and name in hits.keys]
    if not shared:
        if rows.events != hits.events:
            raise InputError(
                f"the {noun} have {rows.events} events, but the hits have {hits.events}; give both "
                "a column event"
            )
        return rows
    own, wanted = (
        list(zip(*(t.keys[n].tolist() for n in shared), strict=True)) for t in (rows, hits)
    )
    if own == wanted:
        return rows
    place = {key: event for event, key in enumerate(wanted)}
    if len(place) < len(wanted):
        raise InputError(f"{' and '.join(shared)} do not tell to which event the {noun} belong")
    events = np.array([place.get(key, -1) for key in own], np.int64)
    if strays := int((events < 0).sum()):
        warnings.warn(f"the {noun} of {strays} events without hits are left out", stacklevel=4)
    event = events[rows.event_of_each()]
    order = np.argsort(event, kind="stable")[np.count_nonzero(event < 0) :]
    counts = np.bincount(event[order], minlength=hits.events)
    return Rows({n: v[order] for n, v in rows.columns.items()}, offsets_of(counts), hits.keys)
