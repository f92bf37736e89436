from typing import Any, TypeAlias

from numpy.typing import NDArray

_Columns: TypeAlias = dict[str, NDArray[Any]]
_Result: TypeAlias = tuple[_Columns, str | None]

__version__: str

class Error(Exception): ...
class InputError(Error, ValueError): ...
class ConfigError(Error, ValueError): ...
class MachineError(Error): ...

class Engine:
    def __init__(
        self,
        detector: str,
        bz: float,
        continuous: bool,
        beam_x: float,
        beam_y: float,
        beam_z: float,
        beam_slope_x: float,
        beam_slope_y: float,
        beam_sigma_z: float | None,
        field_map: str | None,
        calibration: str | None,
        settings: dict[str, str],
        backend: str | None,
        threads: int,
        memory_limit: int,
        /,
    ) -> None: ...
    def from_points(self, hits: _Columns, its: _Columns, trd: _Columns, /) -> _Result: ...
    def from_clusters(self, hits: _Columns, its: _Columns, trd: _Columns, /) -> _Result: ...

def backends() -> list[str]: ...
def detectors() -> list[str]: ...
