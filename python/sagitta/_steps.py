"""The commands that turn events and tracks into others."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from . import _hdf5
from ._command import command
from ._detector import Detector
from ._events import Events
from ._formats import read_hdf5
from ._hdf5 import PathLike
from ._staging import events_file, tracks_file
from ._tracks import Tracks, read_tracks


def simulate(
    detector: Detector = "alice-tpc", *, events: int = 10, seed: int = 1, **options: Any
) -> Events:
    """Simulates events with their truth, in a preset, a TOML file or a mapping.

    `options` are the flags of `sagitta simulate`, such as `pileup`, `dn_deta`, `bz`, `frame`,
    `points=True` and `digits=True`.

    >>> events = sagitta.simulate("cms-pixel", events=3, pileup=20)
    """
    with command("simulate") as call:
        output = call.folder / "events.h5"
        call.run(output=output, detector=detector, events=events, seed=seed, **options)
        return read_hdf5(output)


def refit(events: Any, tracks: Tracks | Mapping[str, Any] | PathLike, **options: Any) -> Tracks:
    """Fits tracks again on their own hits, and finds none anew.

    `events` are `Events`, a file or a table of hits. `tracks` may also be a mapping with only
    `offsets`, `hit_offsets` and `hit_index`. All that made the tracks is kept, unless `options`
    change it: those of `reconstruct`, `outwards=True` and `silicon_only=True`.

    >>> protons = sagitta.refit(events, tracks, settings={"mass": 0.938})
    """
    with command("refit") as call:
        output = call.folder / "refitted.h5"
        inputs = events_file(call, events, options, tracks), tracks_file(call, tracks)
        call.run(*inputs, output=output, **options)
        return read_tracks(output)


def extrapolate(events: Any, tracks: Tracks | PathLike, **options: Any) -> dict[str, NDArray[Any]]:
    """Carries tracks to a surface, and gives the columns of /extrapolated with a row for each.

    The surface is a cylinder of `radius`, a plane across the axis at `z`, or one along it at the
    distance `plane` with its normal at `azimuth` degrees. Other `options` are those of `refit`.

    >>> at_calorimeter = sagitta.extrapolate(events, tracks, radius=129)
    """
    with command("extrapolate") as call:
        output = call.folder / "extrapolated.h5"
        inputs = events_file(call, events, options, tracks), tracks_file(call, tracks)
        call.run(*inputs, output=output, **options)
        return dict(_hdf5.read(output)["extrapolated"])


def _convert(name: str, events: Any, options: dict[str, Any]) -> Events:
    with command(name) as call:
        output = call.folder / "result.h5"
        call.run(events_file(call, events, options), output=output, **options)
        return read_hdf5(output)


def compress(
    events: Any, *, truncate: bool = False, drop_loopers: bool = False, **options: Any
) -> Events:
    """Packs a TPC's clusters into the table `tpc_packed`, with the help of their tracks.

    `truncate` keeps four significant bits of the charges and three of the widths. `drop_loopers`
    leaves out the clusters of tracks under 50 MeV. `options` are those of `reconstruct`.

    >>> sagitta.compress(events).write("packed.h5")
    """
    return _convert(
        "compress", events, options | {"truncate": truncate, "drop_loopers": drop_loopers}
    )


def decompress(
    packed: Events | PathLike,
    *,
    sectors: Sequence[int] | None = None,
    time: slice | None = None,
    **options: Any,
) -> Events:
    """Unpacks clusters: all, or those of some `sectors` and of a slice of `time` bins.

    `options` are the other flags of `sagitta decompress`.
    """
    chosen = {"sectors": None if sectors is None else list(sectors), "time": time}
    return _convert("decompress", packed, options | chosen)


def encode(
    digits: Events | PathLike,
    format: Literal["row10", "row12", "link", "dense", "dense10"],
    **options: Any,
) -> Events:
    """Turns the table `tpc_digits` into zero-suppressed `tpc_pages` of a `format`.

    `options` are the other flags of `sagitta encode`, such as `channel_map`.
    """
    return _convert("encode", digits, options | {"format": format})


def decode(pages: Events | PathLike, **options: Any) -> Events:
    """Turns the table `tpc_pages` into `tpc_digits`.

    `options` are the flags of `sagitta decode`, such as `channel_map`.
    """
    return _convert("decode", pages, options)
