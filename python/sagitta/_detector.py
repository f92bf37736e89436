"""A detector from a preset's name, a file or a mapping."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._hdf5 import PathLike

Detector = PathLike | Mapping[str, Any]


def _value(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_entries(value)) + " }"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int | float):
        return repr(value)
    raise _core.ConfigError(f"a detector holds numbers, texts, lists and mappings, not {value!r}")


def _entries(table: Mapping[str, Any]) -> list[str]:
    return [f"{_value(key)} = {_value(one)}" for key, one in table.items() if one is not None]


def load(detector: Detector) -> _core.Detector:
    """Checks it. The result's `toml` is empty for a preset."""
    if isinstance(detector, Mapping):
        return _core.parse_detector("\n".join(_entries(detector)) + "\n", "detector")
    return _core.load_detector(os.fspath(detector))


def attributes_of(detector: _core.Detector) -> dict[str, Any]:
    """What names a detector in a file."""
    return {
        "detector": detector.name,
        **({"detector_toml": detector.toml} if detector.toml else {}),
    }
