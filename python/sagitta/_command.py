"""Runs the command that comes with the package, on files in a folder of its own."""

import os
import pty
import re
import select
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from . import _detector
from ._core import ConfigError, InputError, MachineError
from ._progress import Progress, Show

_PROGRAM = Path(__file__).with_name("sagitta")
_BAR = re.compile(rb"\r\[[# ]*\] (\d+) of (\d+) events, \d+ s")
# Under mpirun or srun the command would take itself for one of their tasks.
_OF_LAUNCHERS = ("OMPI_COMM_WORLD_", "PMI_", "PMIX_", "MPI_LOCALNRANKS", "SLURM_STEP_NUM_TASKS")
_BAD_INPUT, _EVENTS_FAILED = 2, 3


def setting_text(value: Any) -> str:
    return str(value).lower()


def _text(value: Any) -> str:
    if isinstance(value, slice | range):
        if value.step not in (None, 1):
            raise ConfigError(f"{value} has a step, but a range is needed")
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    if isinstance(value, Mapping):
        return ",".join(f"{key}={'_' if one is None else one}" for key, one in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(map(str, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


class Command:
    """One call of the command. `folder` takes its inputs and outputs."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self.folder = folder

    def _flags(self, options: Mapping[str, Any]) -> Iterator[str]:
        for key, value in options.items():
            flag = "--" + key.replace("_", "-")
            is_switch = isinstance(value, bool | np.bool_)
            if value is None or (key in ("threads", "memory_limit") and value == 0):
                continue
            if key == "settings":
                yield from (f"--set={name}={setting_text(one)}" for name, one in value.items())
            elif key == "detector" and isinstance(value, Mapping):
                (self.folder / "detector.toml").write_text(_detector.load(value).toml, "utf-8")
                yield f"{flag}={self.folder / 'detector.toml'}"
            elif key == "memory_limit" and not isinstance(value, str):
                yield f"{flag}={int(value)}"
            elif not is_switch or value:
                yield flag if is_switch else f"{flag}={_text(value)}"

    def run(self, *inputs: Path, progress: Show = None, **options: Any) -> str:
        """Returns its standard output, and turns its messages into warnings and exceptions."""
        if not _PROGRAM.exists():
            raise MachineError(f"{self._name} needs the command: build with SAGITTA_PROGRAM=ON")
        words = [str(_PROGRAM), self._name, *map(str, inputs), *self._flags(options)]
        with tempfile.TemporaryFile() as output, Progress(self._name, progress) as shown:
            status, said = _watch(words, output, shown)
            output.seek(0)
            printed = output.read().decode()
        messages = said.replace(f"{self.folder}{os.sep}", "").splitlines()
        others = []
        for line in messages:
            if line.startswith("sagitta: warning: ") or (
                status == _EVENTS_FAILED and line.startswith("sagitta: ")
            ):
                text = line.removeprefix("sagitta: ").removeprefix("warning: ")
                warnings.warn(text, stacklevel=3)
            elif not line.startswith("Run with --help"):
                others.append(line)
        cause = "\n".join(others).strip()
        if status == _BAD_INPUT:
            kind = InputError if "sagitta: " in cause else ConfigError
            raise kind(cause.removeprefix("sagitta: "))
        if status not in (0, _EVENTS_FAILED):
            raise MachineError(f"{self._name} ended with status {status}: {cause}")
        return printed


def _watch(words: list[str], output: Any, progress: Progress) -> tuple[int, str]:
    """Its status and its messages. Only a terminal gets the command's progress as it happens."""
    environment = {key: v for key, v in os.environ.items() if not key.startswith(_OF_LAUNCHERS)}
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal:
        with open(theirs, "wb") as errors:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment
            )
        try:
            said = b""
            while (more := _next_bytes(terminal)) != b"":
                said += more or b""
                for done, total in _BAR.findall(said):
                    progress(int(done), int(total))
                said = _BAR.sub(b"", said)
                progress.tick()
            return process.wait(), said.replace(b"\r\x1b[K", b"").decode(errors="replace")
        finally:
            process.terminate()  # It then removes what it has written.
            process.wait()


def _next_bytes(terminal: Any) -> bytes | None:
    """None if nothing comes for a while, and empty at the end, which Linux reports as an error."""
    waiting = select.poll()
    waiting.register(terminal, select.POLLIN)
    if not waiting.poll(500):
        return None
    with suppress(OSError):
        return bytes(terminal.read(4096))
    return b""


@contextmanager
def command(name: str) -> Iterator[Command]:
    with tempfile.TemporaryDirectory(prefix="sagitta-") as folder:
        yield Command(name, Path(folder))
