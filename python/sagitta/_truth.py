"""From a user's ids of particles to the truth of an event file."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import InputError
from ._fields import Fields
from ._tables import Reading, Rows, offsets_of, whole_numbers

# The columns of a particle, which a table of hits may repeat for each of its hits.
OF_PARTICLES = ("px", "py", "pz", "pt", "eta", "phi", "charge", "vx", "vy", "vz", "pdg", "primary")
_ONLY_IN_TABLES = ("t0", "origin", "collision", "parent", "parent_pdg")
PREFIX = "particles?[._]"
_PRIMARY_RADIUS = 0.1  # cm from the beam line


def read_particles(reading: Reading, fields: Fields, prefix: str) -> Rows:
    if not any(reading.find(fields, name, prefix) for name in ("px", "pt")):
        raise InputError(f"particles need px, py, pz or pt, eta, phi, but have {', '.join(fields)}")
    has_ids = reading.find(fields, "particle_id", prefix)
    names = ("particle_id" if has_ids else "id", *OF_PARTICLES, *_ONLY_IN_TABLES)
    rows = reading.rows(fields, names, prefix)
    if "id" in rows.columns:
        rows.columns["particle_id"] = rows.columns.pop("id")
    return rows


def _completed(given: Mapping[str, Any]) -> dict[str, Any]:
    """The columns of /particles."""
    columns = dict(given)
    pt, eta, phi = (columns.pop(name, None) for name in ("pt", "eta", "phi"))
    if "px" not in columns and pt is not None and eta is not None and phi is not None:
        columns.update(px=pt * np.cos(phi), py=pt * np.sin(phi), pz=pt * np.sinh(eta))
    for name in ("px", "py", "pz", "charge"):
        if name not in columns:
            raise InputError(
                f"particles need px, py, pz or pt, eta, phi, and charge: {name} is missing"
            )
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise InputError(f"a particle's {name} is missing or not finite")
    return columns


def primaries(columns: Mapping[str, Any], run: Mapping[str, Any]) -> NDArray[np.uint8]:
    """The column `primary`, or else which particles start near the beam line of `run`."""
    if "primary" in columns:
        return np.asarray(columns["primary"] != 0, np.uint8)
    beam = {name: run.get(f"beam_{name}") or 0 for name in ("x", "y", "z", "slope_x", "slope_y")}
    along = columns.get("vz", np.full(len(columns["px"]), beam["z"])) - beam["z"]
    line = {axis: beam[axis] + beam[f"slope_{axis}"] * along for axis in "xy"}
    x, y = (columns.get(f"v{axis}", place) - place for axis, place in line.items())
    return np.asarray(np.hypot(x, y) < _PRIMARY_RADIUS, np.uint8)


def _ids(values: Any) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.bool_]]:
    """The ids, where there is none, and where they are negative before any has wrapped around."""
    plain = np.asarray(values)
    absent = np.ma.getmaskarray(values) | (plain != plain)
    ids = whole_numbers("particle_id", np.where(absent, plain.dtype.type(0), plain))
    return ids.astype(np.int64), absent, ids < 0


def _from_hits(given: dict[str, Any], codes: NDArray[Any], first: NDArray[Any]) -> dict[str, Any]:
    """Each particle's columns from its hits, if those hold them."""
    if "px" not in given and "pt" not in given:
        return {}
    if "px" in given:
        given = {name: v for name, v in given.items() if name not in ("pt", "eta", "phi")}
    try:
        for name, values in given.items():
            if not np.array_equal(values, values[first][codes], equal_nan=True):
                raise InputError(f"{name} differs among the hits of one particle")
        return _completed({name: values[first] for name, values in given.items()})
    except InputError as error:
        warnings.warn(f"the truth has ids alone, as {error}; give particles", stacklevel=5)
        return {}


def link(tables: list[Rows], particles: Rows | None) -> Rows | None:
    """Turns `particle_id` of some tables of hits into `particle`, and returns /particles.

    The first table is the main one. All have the same events.
    """
    main = tables[0]
    repeated = {name: main.columns.pop(name) for name in OF_PARTICLES if name in main.columns}
    if "particle_id" not in main.columns:
        if particles is not None:
            raise InputError("with particles, the hits need a column particle_id")
        return None
    tables = [table for table in tables if "particle_id" in table.columns]
    if particles is not None and "particle_id" not in particles.columns:
        raise InputError("the particles need a column particle_id, as the hits have")
    everything = tables + ([particles] if particles is not None else [])
    read = [_ids(table.columns.pop("particle_id")) for table in everything]
    ids, absent, negative = (np.concatenate(part) for part in zip(*read, strict=True))
    event = np.concatenate([table.event_of_each() for table in everything])
    distinct, rank = np.unique(ids, return_inverse=True)
    keys = event * len(distinct) + rank  # Equal for the rows of one particle.
    ends = np.cumsum([table.offsets[-1] for table in tables])
    is_noise = (ids == 0) | negative

    if particles is not None:
        number = _in_table(keys, ends[-1], particles, ids)
        number[absent[: ends[-1]]] = 0
        if unknown := np.count_nonzero((number == 0) & ~is_noise[: ends[-1]]):
            warnings.warn(f"{unknown} hits name no particle, and count as noise", stacklevel=4)
        particles.columns = _completed(particles.columns)
    else:
        if negative.any() and ((ids == 0) & ~absent).any():
            warnings.warn("both 0 and negative ids count as noise", stacklevel=4)
        real = np.flatnonzero(~is_noise[: ends[0]])
        known, first, codes = np.unique(keys[real], return_index=True, return_inverse=True)
        offsets = offsets_of(np.bincount(event[real][first], minlength=main.events))
        place = _places(known, keys)
        number = np.where((place < 0) | is_noise, 0, place - offsets[event] + 1)
        columns = _from_hits({name: v[real] for name, v in repeated.items()}, codes, first)
        particles = Rows(columns, offsets, main.keys) if columns else None
    for table, part in zip(tables, np.split(number, ends[:-1]), strict=True):
        table.columns["particle"] = part.astype(np.int32)
    return particles


def _places(known: NDArray[Any], keys: NDArray[Any]) -> NDArray[Any]:
    """Where each key is among the sorted `known`, or -1."""
    place = np.searchsorted(known, keys)
    return np.where(np.append(known, -1)[place] == keys, place, -1)


def _in_table(keys: NDArray[Any], hits: int, particles: Rows, ids: NDArray[Any]) -> NDArray[Any]:
    """For the first keys, which are of hits: the particle's row in its event from 1, or 0."""
    known, row, count = np.unique(keys[hits:], return_index=True, return_counts=True)
    if (count > 1).any():
        raise InputError(f"two particles of one event have the id {ids[hits + row[count > 1][0]]}")
    number = row - particles.offsets[particles.event_of_each()[row]] + 1
    found: NDArray[Any] = np.append(number, 0)[_places(known, keys[:hits])]
    return found
