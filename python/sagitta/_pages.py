"""Scores and pictures, which a notebook shows."""

import html
import json
from collections.abc import Iterator, Mapping
from typing import Any

from ._command import command
from ._core import ConfigError
from ._hdf5 import PathLike, whole_or_absent
from ._staging import events_file, tracks_file
from ._tracks import Tracks


class Page:
    """A page for a browser, in one file that needs no network. A notebook shows it in a frame.

    `html` is its text, and `height` that of the frame in pixels.
    """

    def __init__(self, html: str, height: int = 800) -> None:
        self.html = html
        self.height = height

    def __repr__(self) -> str:
        return f"<a page of {len(self.html) // 1000} kB>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's style and scripts apart from the notebook's.
        style = f"width: 100%; height: {self.height}px; border: 0"
        content = html.escape(self.html)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{content}"></iframe>'

    def save(self, path: PathLike) -> None:
        """Writes it to an HTML file."""
        with whole_or_absent(path) as place:
            place.write_text(self.html, "utf-8")


class Evaluation(Mapping[str, Any]):
    """The figures of merit, by the keys of `sagitta evaluate --json`. A notebook shows `page`."""

    def __init__(self, figures: dict[str, Any], page: Page | None) -> None:
        self._figures = figures
        self._page = page

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return "\n".join(f"{key}: {value}" for key, value in self.items() if key != "plots")

    def _repr_html_(self) -> str | None:
        return self._page._repr_html_() if self._page else None

    @property
    def page(self) -> Page:
        """The plots: efficiency, fake rate, resolutions and more."""
        if self._page is None:
            raise ConfigError("there is no page, as evaluate was given page=False")
        return self._page


def evaluate(
    events: Any,
    tracks: Tracks | PathLike,
    *,
    compare: Tracks | PathLike | None = None,
    page: bool = True,
    **options: Any,
) -> Evaluation:
    """Scores tracks against the truth or the reference tracks of their events.

    `events` are `Events`, a file or a table of hits. `options` are the flags of `sagitta evaluate`:
    `min_pt`, `max_pt`, `max_eta`, `min_hits`, `max_radius` and `min_purity` select the particles.
    `compare` puts other tracks of the same events on the same plots. `page=False` saves the time
    for the page, which tracks the first events again to time the kernels.

    >>> score = sagitta.evaluate(events, tracks, min_pt=0.3)
    >>> score.page.save("plots.html")
    """
    with command("evaluate") as call:
        output = call.folder / "page.html" if page else None
        inputs = events_file(call, events, options, tracks), tracks_file(call, tracks)
        other = None if compare is None else tracks_file(call, compare, "other.h5")
        figures = json.loads(call.run(*inputs, json=True, html=output, compare=other, **options))
        return Evaluation(figures, Page(output.read_text("utf-8")) if output else None)


def display(
    events: Any, tracks: Tracks | PathLike | None = None, *, event: int = 0, **options: Any
) -> Page:
    """Draws one event, counted from 0, with its tracks if they are given.

    `events` are `Events`, a file or a table of hits. `options` are the flags of `sagitta display`.
    """
    with command("display") as call:
        output = call.folder / "page.html"
        inputs = [events_file(call, events, options, tracks)]
        inputs += [] if tracks is None else [tracks_file(call, tracks)]
        call.run(*inputs, output=output, event=event, **options)
        return Page(output.read_text("utf-8"))
