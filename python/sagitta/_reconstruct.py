"""From hits to tracks."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from . import _core, _detector, _hdf5
from ._arguments import tables_of
from ._columns import CLUSTERS, POINTS, Hits, convert, is_on_device
from ._command import command, setting_text
from ._events import BEAM, Events, Units
from ._hdf5 import Group, PathLike
from ._progress import Progress, Show
from ._staging import events_file, is_path
from ._tracks import Tracks, read_tracks

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    """The optional arguments of `Reconstructor`."""

    bz: float | None
    readout: Literal["triggered", "continuous"]
    beam_x: float | None
    beam_y: float | None
    beam_z: float | None
    beam_slope_x: float | None
    beam_slope_y: float | None
    beam_sigma_z: float | None
    field_map: PathLike | None
    calibration: PathLike | None
    min_pt: float | None
    displaced: bool
    residuals: bool
    v0s: bool
    identify: bool
    settings: Mapping[str, float | bool] | None
    backend: str | None
    threads: int
    memory_limit: int


class Call(Hits, total=False):
    """The optional arguments of `Reconstructor.reconstruct`."""

    columns: Mapping[str, str | None] | None
    units: Units
    progress: Show


class Arguments(Call, Options, total=False):
    """Those of `reconstruct`. The last are only for `Events` and files."""

    events: slice
    channel_map: PathLike
    config: PathLike
    policies: PathLike


class Reconstructor:
    """Keeps a detector and its workspace from call to call. Threads may share one, and take turns.

    `detector` is a preset's name, a TOML file, or a mapping with the keys of such a file. The field
    is `bz`, or the HDF5 file `field_map`. `readout`, the beam line and the file `calibration` are
    as in an event file. `settings` has the keys of `sagitta info --defaults`, of which `min_pt`,
    `displaced`, `residuals`, `v0s` and `identify` are arguments too. The first reconstructor of a
    process fixes the number of `threads`, where 0 is all. `memory_limit` is in bytes, where 0 is
    none.
    """

    def __init__(
        self,
        detector: _detector.Detector,
        bz: float | None = None,
        *,
        readout: Literal["triggered", "continuous"] = "triggered",
        beam_x: float | None = None,
        beam_y: float | None = None,
        beam_z: float | None = None,
        beam_slope_x: float | None = None,
        beam_slope_y: float | None = None,
        beam_sigma_z: float | None = None,
        field_map: PathLike | None = None,
        calibration: PathLike | None = None,
        min_pt: float | None = None,
        displaced: bool = False,
        residuals: bool = False,
        v0s: bool = False,
        identify: bool = False,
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
        switches = {
            "displaced": displaced,
            "residuals": residuals,
            "v0s": v0s,
            "identify": identify,
        }
        values = {**(settings or {}), **{key: True for key, is_on in switches.items() if is_on}}
        values |= {} if min_pt is None else {"min_pt": min_pt}
        beam = (beam_x, beam_y, beam_z, beam_slope_x, beam_slope_y, beam_sigma_z)
        run = {k: v for k, v in zip(("bz", *BEAM), (bz, *beam), strict=True) if v is not None}
        loaded = _detector.load(detector)
        self._engine = _core.Engine(
            loaded,
            readout == "continuous",
            run,
            None if field_map is None else os.fspath(field_map),
            None if calibration is None else os.fspath(calibration),
            {key: setting_text(value) for key, value in values.items()},
            backend,
            threads,
            int(memory_limit),
        )
        self._backend = self._engine.backend
        self._switched_on = re.findall(r"^(\w+) += true", self._engine.configuration, re.M)
        self._made_with = _maps(field_map, calibration)
        self._made_with.attrs |= {
            **_detector.attributes_of(loaded),
            **{name: float(value) for name, value in run.items()},
            "readout": readout,
            "format_version": _hdf5.FORMAT_VERSION,
            "sagitta_version": _core.__version__,
            "backend": self._backend,
            "configuration": self._engine.configuration,
        }

    def reconstruct(self, hits: Any = None, /, **arguments: Unpack[Call]) -> Tracks:
        """The tracks of space points `x`, `y`, `z`, or of clusters `sector`, `row`, `pad`, `time`.

        `hits` is a table as `Events` takes it, with `columns` and `units`; or `Events`, of which
        only the hits count. Or give the columns of an event file by name: flat, with `offsets` if
        there are several events, or as Awkward lists. `its` and `trd` are tables of silicon hits
        and tracklets. Columns on the back end's GPU are read in place, through DLPack.

        Other Python threads run meanwhile, and must not change the columns. Between batches of
        events it takes Ctrl-C and shows progress: `progress` is True, False, or a function of the
        events that are done and their total. It warns of invalid hits, of failed events, and of a
        beam line that the tracks do not come from.
        """
        return self._run(hits, dict(arguments))

    def _run(self, hits: Any, arguments: dict[str, Any]) -> Tracks:
        show = arguments.pop("progress", None)
        (main, *matching), labels = tables_of(hits, arguments)
        device = self._backend if is_on_device(main.get("x", main.get("pad"))) else None
        its, trd = ({} if part is None else convert(part, POINTS, device) for part in matching)
        has_clusters = "pad" in main or "sector" in main
        find = self._engine.from_clusters if has_clusters else self._engine.from_points
        with Progress("reconstruct", show) as progress:
            converted = convert(main, CLUSTERS if has_clusters else POINTS, device)
            columns, warning = find(converted, its, trd, progress)
        rest = Group({**self._made_with, "events": labels}, **self._made_with.attrs)
        tracks = Tracks(columns, rest, self._unwritten(columns, bool(its), bool(trd)))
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

    def _unwritten(self, columns: Mapping[str, Any], has_its: bool, has_trd: bool) -> list[str]:
        """The columns that the command would leave out of a track file."""
        attrs = self._made_with.attrs
        wanted = {
            ("its_",): has_its,
            ("trd_",): has_trd,
            ("v0_",): "v0s" in self._switched_on,
            ("hit_residual", "hit_sigma", "hit_in_fit"): "residuals" in self._switched_on,
            ("mass",): "identify" in self._switched_on,
            ("t0",): attrs["readout"] == "continuous",
            ("vertex",): attrs["readout"] != "continuous",
            ("dedx",): columns["dedx_hits"].any(),
        }
        unwanted = tuple(start for starts, kept in wanted.items() if not kept for start in starts)
        return [name for name in columns if name.startswith(unwanted)]


def _maps(field_map: PathLike | None, calibration: PathLike | None) -> Group:
    """What a track file says of its maps, for a later refit."""
    held = Group()
    if field_map is None:
        held.attrs["field_checksum"] = "none"
    else:
        field = held["field"] = _hdf5.read(field_map, ("field",))["field"]
        axes = ("x", "y", "z") if "bx" in field else ("r", "z")
        held.attrs["bz"] = float(field["bz"][tuple(np.abs(field[a]).argmin() for a in axes)])
    if calibration is None:
        held.attrs["calibration_checksum"] = "none"
    else:
        own = _hdf5.read(calibration, ("pad_gain", "dead_pads", "distortion"))
        held.update(own)
        held.attrs |= {k: v for k, v in own.attrs.items() if k in ("drift_per_bin", "time_offset")}
    return held


def reconstruct(
    hits: Any = None,
    /,
    *,
    detector: _detector.Detector | None = None,
    **arguments: Unpack[Arguments],
) -> Tracks:
    """Finds and fits tracks, with the arguments of `Reconstructor` and of its method.

    A table or columns are tracked in memory, and need `detector` and the field. `Events` or a file
    may also hold digits, pages or packed clusters, and go through the command. They have their own
    detector, field, maps and beam line, which the arguments replace. For them `events` is a slice
    of the events, and `channel_map`, `config` and `policies` are the files of those flags.

    >>> tracks = sagitta.reconstruct(x=x, y=y, z=z, detector="cms-pixel", bz=3.8)
    >>> tracks = sagitta.reconstruct(frame, detector="cms-pixel", bz=3.8)
    >>> tracks = sagitta.reconstruct("events.h5", v0s=True)
    """
    rest: dict[str, Any] = dict(arguments)
    if isinstance(hits, Events) or is_path(hits):
        with command("reconstruct") as call:
            output = call.folder / "tracks.h5"
            rest["detector"] = detector
            call.run(events_file(call, hits, rest), output=output, **rest)
            tracks = read_tracks(output)
            if tracks.attrs["source_files"].startswith(str(call.folder)):
                del tracks.attrs["source_files"]
            return tracks
    if detector is None:
        raise _core.ConfigError("hits that are no Events or file need a detector")
    options = {name: rest.pop(name) for name in Options.__optional_keys__ if name in rest}
    return Reconstructor(detector, **options)._run(hits, rest)
