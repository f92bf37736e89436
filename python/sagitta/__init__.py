"""Particle tracks from the hits of a time projection chamber or a silicon detector.

Units are cm, GeV, tesla, radians and time bins.

>>> events = sagitta.simulate("cms-pixel", events=3)
>>> tracks = sagitta.reconstruct(events)
>>> sagitta.evaluate(events, tracks)["primary"]["efficiency"]
"""

from ._calibrate import Calibrated, calibrate
from ._core import ConfigError, Error, InputError, MachineError, __version__, backends, detectors
from ._events import Events
from ._formats import read_events
from ._pages import Evaluation, Page, display, evaluate
from ._reconstruct import Reconstructor, reconstruct
from ._steps import compress, decode, decompress, encode, extrapolate, refit, simulate
from ._tracks import Tracks, read_tracks

__all__ = [
    "Calibrated",
    "ConfigError",
    "Error",
    "Evaluation",
    "Events",
    "InputError",
    "MachineError",
    "Page",
    "Reconstructor",
    "Tracks",
    "__version__",
    "backends",
    "calibrate",
    "compress",
    "decode",
    "decompress",
    "detectors",
    "display",
    "encode",
    "evaluate",
    "extrapolate",
    "read_events",
    "read_tracks",
    "reconstruct",
    "refit",
    "simulate",
]
