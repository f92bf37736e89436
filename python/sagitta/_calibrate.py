"""A detector as its own tracks measure it."""

import json
import sys
from dataclasses import dataclass, field
from typing import Any

from ._command import command
from ._hdf5 import PathLike, whole_or_absent
from ._pages import Page
from ._staging import events_file


@dataclass(frozen=True)
class Calibrated:
    """What `calibrate` found. A notebook shows its `page`.

    `toml` is the text of the detector file. `report` has the keys of `sagitta calibrate --json`:
    its `values` are each `key` with `before`, `after`, `uncertainty` and whether it was `measured`.
    """

    toml: str = field(repr=False)
    report: dict[str, Any]
    page: Page

    def _repr_html_(self) -> str:
        return self.page._repr_html_()

    @property
    def detector(self) -> dict[str, Any]:
        """The detector as a mapping, for the argument `detector` of any function."""
        if sys.version_info >= (3, 11):
            import tomllib
        else:
            import tomli as tomllib
        return tomllib.loads(self.toml)

    def save(self, path: PathLike) -> None:
        """Writes the detector file."""
        with whole_or_absent(path) as place:
            place.write_text(self.toml, "utf-8")


def calibrate(
    *events: Any, align: bool = False, tracks: int | None = None, **options: Any
) -> Calibrated:
    """Measures the beam line and the detector from the tracks of some events, without truth.

    Each of `events` is `Events`, a file or a table of hits. `align` also measures the places of the
    layers or sectors, and `tracks` is how many tracks to use. `options` are those of `reconstruct`.

    >>> measured = sagitta.calibrate(events, align=True)
    >>> tracks = sagitta.reconstruct(events, detector=measured.detector)
    """
    with command("calibrate") as call:
        output, page = call.folder / "calibrated.toml", call.folder / "page.html"
        inputs, flags = [], options
        for number, source in enumerate(events):
            flags = dict(options)
            inputs.append(events_file(call, source, flags, name=f"events-{number}.h5"))
        flags |= {"align": align, "tracks": tracks, "output": output, "html": page, "json": True}
        report = json.loads(call.run(*inputs, **flags))
        return Calibrated(output.read_text("utf-8"), report, Page(page.read_text("utf-8")))
