from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Columns: TypeAlias = dict[str, NDArray[Any]]
_Input: TypeAlias = dict[str, Any]  # Arrays or DLPack capsules.
_Progress: TypeAlias = Callable[[int, int], object] | None
_Result: TypeAlias = tuple[_Columns, str | None]

__version__: str

class Error(Exception): ...
class InputError(Error, ValueError): ...
class ConfigError(Error, ValueError): ...
class MachineError(Error): ...

class Detector:
    name: str
    toml: str

class Engine:
    configuration: str
    backend: str
    def __init__(
        self,
        detector: Detector,
        continuous: bool,
        run: dict[str, float],
        field_map: str | None,
        calibration: str | None,
        settings: dict[str, str],
        backend: str | None,
        threads: int,
        memory_limit: int,
        /,
    ) -> None: ...
    def from_points(
        self, hits: _Input, its: _Input, trd: _Input, tell: _Progress, /
    ) -> _Result: ...
    def from_clusters(
        self, hits: _Input, its: _Input, trd: _Input, tell: _Progress, /
    ) -> _Result: ...

def backends() -> list[str]: ...
def detectors() -> list[str]: ...
def load_detector(preset_or_path: str, /) -> Detector: ...
def parse_detector(toml: str, name: str, /) -> Detector: ...
def no_tracks() -> _Columns: ...
def check_file(
    path: str, widths: dict[str, int], rows: dict[str, int], /
) -> dict[str, list[int]]: ...
