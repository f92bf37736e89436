"""Shows how far a long call is."""

import sys
import time
from collections.abc import Callable

# None shows a line in a terminal or a notebook once a call is long. A function gets the events that
# are done, and their total.
Show = bool | Callable[[int, int], object] | None

_PATIENCE = 1.0  # Seconds before the first line.
_PAUSE = 0.2  # Seconds between two.


class Progress:
    """One line on standard error, which is wiped at the end."""

    def __init__(self, label: str, show: Show) -> None:
        self._label = label
        self._tell = show if callable(show) else None
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._draws = show is True or (show is None and is_watched)
        self._start = time.monotonic()
        self._next = self._start + (0 if show else _PATIENCE)
        self._count = ""
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)

    def __call__(self, done: int, total: int) -> None:
        self._count = f"{done} of {total} events, "
        if self._tell:
            self._tell(done, total)
        self.tick()

    def tick(self) -> None:
        now = time.monotonic()
        if self._draws and now >= self._next:
            line = f"{self._label}: {self._count}{now - self._start:.0f} s"
            self._next, self._width = now + _PAUSE, max(self._width, len(line))
            print("\r" + line, end="", file=sys.stderr, flush=True)
