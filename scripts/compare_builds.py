#!/usr/bin/env python3
"""Runs every command with two builds, and tells whether all that they write is the same.

Files must be equal byte for byte. A track file names its back end, and is compared in all other
attributes and in every data set. The exit status is 1 if anything differs.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "detectors"
BARREL = "--detector alice-barrel --dn-deta 60"
MAPS = "--vary-field 0.05 --distort 3 --vary-gain 0.1"

# The flags of `simulate` for each sample.
SAMPLES = {
    "tpc": "--dn-deta 150 --events 3",
    "straight": "--dn-deta 30 --events 2 --bz 0",
    "points": f"--detector {EXAMPLES}/small-tpc.toml --dn-deta 40 --events 3 --points",
    "frame": "--dn-deta 60 --frame 30 --events 1",
    "barrel": f"{BARREL} --events 2",
    "barrel-points": f"{BARREL} --events 2 --points",
    "barrel-maps": f"{BARREL} --events 2 {MAPS}",
    "barrel-frame": f"{BARREL} --frame 6 --events 1 {MAPS}",
    "pixel": "--detector cms-pixel --events 4",
    "pixel-map": "--detector trackml-pixel --pileup 20 --events 2 --vary-field 0.1",
    "whole": "--detector trackml --bz 2 --pileup 10 --events 2",
    "silicon": f"--detector {EXAMPLES}/small-silicon.toml --pileup 10 --events 3",
}
COMPUTING = ("reconstruct", "refit", "extrapolate", "calibrate", "compress", "decompress", "decode")
# What a report says of time and memory is no result.
MEASURED = ("backend", "threads", "seconds", "kernels")


def tracking(events: str, name: str) -> Iterator[str]:
    yield f"reconstruct {events} -o {name}-tracks.h5 --report {name}.json"
    yield f"refit {events} {name}-tracks.h5 -o {name}-protons.h5 --set mass=0.938"
    yield f"refit {events} {name}-tracks.h5 -o {name}-outwards.h5 --outwards"
    yield f"display {events} {name}-tracks.h5 -o {name}.html"


def analysis() -> Iterator[str]:
    for name, flags in (("whole", "--min-pt 0.15 --displaced"), ("barrel-maps", "")):
        yield f"reconstruct {name}.h5 -o {name}-v0s.h5 --residuals --v0s {flags}"
        yield f"refit {name}.h5 {name}-tracks.h5 -o {name}-electrons.h5 --set mass=0.000511"
        yield f"extrapolate {name}.h5 {name}-tracks.h5 -o {name}-beyond.h5 --radius 430"
    for name in ("tpc", "pixel"):
        yield f"calibrate {name}.h5 -o {name}.toml --align"
    yield "reconstruct tpc.h5 -o identified.h5 --detector tpc.toml --identify"


def every_command() -> Iterator[str]:
    yield "info --defaults"
    for name, flags in SAMPLES.items():
        yield f"simulate -o {name}.h5 {flags}"
        yield from tracking(f"{name}.h5", name)
        yield f"evaluate {name}.h5 {name}-tracks.h5 --json"
    yield from analysis()
    yield "info barrel.h5"
    yield "evaluate barrel.h5 barrel-tracks.h5 --html scores.html --timing ../timing.json"
    yield "refit barrel.h5 barrel-tracks.h5 -o silicon-only.h5 --silicon-only"
    yield "reconstruct frame.h5 -o sliced.h5 --memory-limit 30M"
    yield "reconstruct pixel.h5 -o soft.h5 --min-pt 0.3 --set pixel.min_hits=3"
    yield "import ../points.csv -o imported.h5 --detector cms-pixel --bz 3.8"
    yield from tracking("imported.h5", "imported")
    for name, flags in (("frame", ""), ("barrel-maps", "--truncate")):
        yield f"compress {name}.h5 -o {name}-packed.h5 {flags}"
        yield f"decompress {name}-packed.h5 -o {name}-unpacked.h5"
        yield f"reconstruct {name}-packed.h5 -o {name}-packed-tracks.h5"
    yield f"simulate -o digits.h5 {BARREL} --events 2 --digits --vary-gain 0.1"
    yield "reconstruct digits.h5 -o digit-tracks.h5"
    yield "simulate -o digit-frame.h5 --dn-deta 60 --frame 12 --events 1 --digits"
    for layout in ("row10", "row12", "link", "dense"):
        yield f"encode digit-frame.h5 -o {layout}.h5 --format {layout}"
        yield f"decode {layout}.h5 -o {layout}-digits.h5"
        yield f"reconstruct {layout}.h5 -o {layout}-tracks.h5"


def write_shared_inputs(program: Path, folder: Path) -> None:
    """Writes what both builds must be given alike: a table of points, and a report's times."""
    for line in (
        "simulate -o points.h5 --detector cms-pixel --pileup 10 --events 1",
        "reconstruct points.h5 -o tracks.h5 --report timing.json",
    ):
        subprocess.run([program, *line.split()], cwd=folder, check=True, capture_output=True)
    with h5py.File(folder / "points.h5") as file:
        table = np.column_stack([file["hits"][name] for name in "xyz"])
    np.savetxt(folder / "points.csv", table, delimiter=",", header="x,y,z", comments="")


def contents(path: Path) -> dict[str, Any]:
    """The parts of a file by name, so that a difference can be named."""
    if path.suffix == ".json":
        report = json.loads(path.read_text())
        return {k: v for k, v in report.items() if k not in MEASURED and not k.startswith("peak_")}
    if path.suffix != ".h5":
        return {"bytes": path.read_bytes()}
    parts: dict[str, Any] = {}

    def add(name: str, item: Any) -> None:
        parts.update({f"{name}@{key}": repr(value) for key, value in item.attrs.items()})
        if isinstance(item, h5py.Dataset):
            parts[name] = (item.dtype, item.shape, item[...].tobytes())

    with h5py.File(path) as file:
        add("", file)
        file.visititems(add)
    if parts.pop("@backend", None) is None:
        parts["bytes"] = path.read_bytes()
    return parts


class Build:
    def __init__(self, program: Path, backend: str, folder: Path) -> None:
        self.program, self.backend, self.folder = program, backend, folder
        folder.mkdir()

    def run(self, line: str) -> dict[str, Any]:
        """Runs a command, and returns the parts of all that it printed and wrote."""
        words = shlex.split(line)
        if self.backend and words[0] in COMPUTING:
            words += ["--backend", self.backend]
        before = set(self.folder.iterdir())
        done = subprocess.run([self.program, *words], cwd=self.folder, capture_output=True)
        if done.returncode != 0:
            sys.exit(f"{self.program} {line}: {done.stderr.decode().strip()}")
        parts: dict[str, Any] = {"standard output": done.stdout}
        for path in set(self.folder.iterdir()) - before:
            parts.update({f"{path.name}: {k}": v for k, v in contents(path).items()})
        return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs=2, type=Path, metavar="PROGRAM")
    parser.add_argument("events", nargs="*", type=Path, help="further event files to track")
    parser.add_argument("--backends", nargs=2, default=("", ""), help="one for each program")
    args = parser.parse_args()
    lines = list(every_command())
    for number, events in enumerate(args.events):
        lines += tracking(shlex.quote(str(events.resolve())), f"given{number}")

    differing = 0
    with tempfile.TemporaryDirectory() as scratch:
        builds = [
            Build(program.resolve(), backend, Path(scratch, name))
            for program, backend, name in zip(args.programs, args.backends, "ab", strict=True)
        ]
        write_shared_inputs(builds[0].program, Path(scratch))
        for line in lines:
            first, second = (build.run(line) for build in builds)
            if names := sorted(k for k in first | second if first.get(k) != second.get(k)):
                differing += 1
                print(f"differs: {line}", *names, sep="\n    ", flush=True)
    print(f"{len(lines) - differing} of {len(lines)} commands give the same bits")
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
