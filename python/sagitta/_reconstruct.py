"""From columns of hits to tracks."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import _core
from ._columns import CLUSTERS, POINTS, Hits, convert
from ._tracks import Tracks

if TYPE_CHECKING:
    from typing_extensions import Unpack

Path = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The optional arguments of `Reconstructor`."""

    bz: float | None
    readout: Literal["triggered", "continuous"]
    beam_x: float
    beam_y: float
    beam_z: float
    beam_slope_x: float
    beam_slope_y: float
    beam_sigma_z: float | None
    field_map: Path | None
    calibration: Path | None
    min_pt: float | None
    settings: Mapping[str, float | bool] | None
    backend: str | None
    threads: int
    memory_limit: int


class Arguments(Hits, Options, total=False):
    """Those of `reconstruct`."""


class Reconstructor:
    """Keeps a detector and its workspace from call to call. Threads may share one, and take turns.

    `detector` is a preset's name or a TOML file. The field is `bz`, or the HDF5 file `field_map`.
    `settings` has the keys of `sagitta info --defaults`. The first reconstructor of a process fixes
    the number of `threads`, where 0 is all. `memory_limit` is in bytes, where 0 is none.
    """

    def __init__(
        self,
        detector: Path,
        bz: float | None = None,
        *,
        readout: Literal["triggered", "continuous"] = "triggered",
        beam_x: float = 0,
        beam_y: float = 0,
        beam_z: float = 0,
        beam_slope_x: float = 0,
        beam_slope_y: float = 0,
        beam_sigma_z: float | None = None,
        field_map: Path | None = None,
        calibration: Path | None = None,
        min_pt: float | None = None,
        settings: Mapping[str, float | bool] | None = None,
        backend: str | None = None,
        threads: int = 0,
        memory_limit: int = 0,
    ) -> None:
        if (bz is None) == (field_map is None):
            raise _core.ConfigError("give the field as either bz or field_map")
        if readout not in ("triggered", "continuous"):
            raise _core.ConfigError(f"readout is {readout!r}, but must be triggered or continuous")
        if memory_limit < 0:
            raise _core.ConfigError(f"memory_limit is {memory_limit}, but must be 0 or more")
        values = {**(settings or {}), **({} if min_pt is None else {"min_pt": min_pt})}
        self._engine = _core.Engine(
            os.fspath(detector),
            bz or 0.0,
            readout == "continuous",
            beam_x,
            beam_y,
            beam_z,
            beam_slope_x,
            beam_slope_y,
            beam_sigma_z,
            None if field_map is None else os.fspath(field_map),
            None if calibration is None else os.fspath(calibration),
            {key: str(value).lower() for key, value in values.items()},
            backend,
            threads,
            int(memory_limit),
        )

    def reconstruct(self, **hits: Unpack[Hits]) -> Tracks:
        """The tracks of space points `x`, `y`, `z`, or of clusters `sector`, `row`, `pad`, `time`.

        The other columns are those of an event file. With `offsets`, the rows are several events.
        `its` and `trd` are mappings with the columns of those tables. Other Python threads run
        meanwhile, and must not change the columns. It warns of invalid hits, of failed events,
        and of a beam line that the tracks do not come from.
        """
        return self._run(dict(hits))

    def _run(self, table: dict[str, Any]) -> Tracks:
        its, trd = (table.pop(name, None) for name in ("its", "trd"))
        matching = [{} if part is None else convert(part, POINTS) for part in (its, trd)]
        if "pad" in table or "sector" in table:
            columns, warning = self._engine.from_clusters(convert(table, CLUSTERS), *matching)
        else:
            columns, warning = self._engine.from_points(convert(table, POINTS), *matching)
        tracks = Tracks(columns)
        if warning:
            warnings.warn(warning, stacklevel=3)
        if rejected := int(tracks.rejected_hits.sum()):
            warnings.warn(
                f"{rejected} hits were left out as not finite or not in the detector; if that is "
                "most of them, check the detector and that lengths are in cm",
                stacklevel=3,
            )
        if failed := int((tracks.status != 0).sum()):
            warnings.warn(f"{failed} events were too large, and are marked in status", stacklevel=3)
        return tracks


def reconstruct(*, detector: Path, **arguments: Unpack[Arguments]) -> Tracks:
    """Make a `Reconstructor` and use it once, with the arguments of both.

    >>> tracks = sagitta.reconstruct(x=x, y=y, z=z, detector="cms-pixel", bz=3.8)
    """
    hits: dict[str, Any] = dict(arguments)
    options = {name: hits.pop(name) for name in Options.__optional_keys__ if name in hits}
    return Reconstructor(detector, **options)._run(hits)
