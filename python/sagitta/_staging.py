"""Gives the command files of the events and the tracks that a caller has in any form."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import _hdf5
from ._command import Command
from ._events import BEAM, RUN, Events
from ._formats import format_of, read_events
from ._hdf5 import PathLike
from ._tracks import Tracks

# What an event file states and no flag does.
_NO_FLAGS = ("readout", *BEAM)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def events_file(
    call: Command, source: Any, options: dict[str, Any], tracks: Any = None, name: str = "events.h5"
) -> Path:
    """An event file of `Events`, a path or a table. It takes its attributes out of `options`.

    A bare table gets the detector, the field and the beam line of `tracks`.
    """
    run = {key: one for key in _NO_FLAGS if (one := options.pop(key, None)) is not None}
    reading = {key: options.pop(key) for key in ("columns", "units") if key in options}
    if is_path(source) and format_of(source) == "hdf5" and not run and not reading:
        return Path(source).absolute()
    if is_path(source):
        needed = {key: options.get(key) for key in ("detector", "bz")}
        events = read_events(source, **reading, **(needed if format_of(source) == "text" else {}))
    else:
        events = source if isinstance(source, Events) and not reading else Events(source, **reading)
    events = events.replace(**run)
    if isinstance(tracks, Tracks) and "detector" not in events.attrs:
        for key in ("detector", "detector_toml", *RUN):
            if key in tracks.attrs:
                events.attrs.setdefault(key, tracks.attrs[key])
    events.write(call.folder / name)
    return call.folder / name


def tracks_file(
    call: Command, tracks: Mapping[str, Any] | PathLike, name: str = "tracks.h5"
) -> Path:
    """A track file of `Tracks`, a path or a mapping with lists of hits."""
    if not isinstance(tracks, Mapping):
        return Path(tracks).absolute()
    if isinstance(tracks, Tracks):
        tracks.write(call.folder / name)
    else:
        _hdf5.write({"tracks": tracks}, call.folder / name)
    return call.folder / name
