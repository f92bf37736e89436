"""Particle tracks from the hits of a time projection chamber or a silicon detector.

Units are cm, GeV, tesla, radians and time bins.
"""

from ._core import ConfigError, Error, InputError, MachineError, __version__, backends, detectors
from ._reconstruct import Reconstructor, reconstruct
from ._tracks import Tracks

__all__ = [
    "ConfigError",
    "Error",
    "InputError",
    "MachineError",
    "Reconstructor",
    "Tracks",
    "__version__",
    "backends",
    "detectors",
    "reconstruct",
]
