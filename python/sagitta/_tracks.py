"""The result of a reconstruction."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LISTS = ("hit", "its", "trd")
_NOT_OF_TRACKS = ("offsets", "_index", "status", "rejected_hits", "cut_times")
_OTHER_TABLES = ("vertex_", "v0_", "hit_")


class Tracks(Mapping[str, NDArray[Any]]):
    """The columns of a track file as NumPy arrays, by key or as attributes.

    Event `i` owns the tracks from `offsets[i]` up to `offsets[i + 1]`. `status` and `rejected_hits`
    have a value for each event. The columns of the vertices start with `vertex_`, and those of the
    V0s with `v0_`. With the setting `residuals`, `hit_residual`, `hit_sigma` and `hit_in_fit` have
    a row for each of `hit_index`.
    """

    def __init__(self, columns: dict[str, NDArray[Any]]) -> None:
        self._columns = columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._columns[name]

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name not in self._columns:
            raise AttributeError(f"tracks have no column {name!r}")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        """The number of columns; that of the tracks is `len(tracks.pt)`."""
        return len(self._columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tracks) and all(np.array_equal(self[c], other[c]) for c in self)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"<{len(self.pt)} tracks in {len(self.status)} events>"

    def hits(self, track: int) -> NDArray[np.uint32]:
        """A track's rows of the input, counted within its event, in the order of flight."""
        track = range(len(self.pt))[track]
        return self.hit_index[self.hit_offsets[track] : self.hit_offsets[track + 1]]

    def to_awkward(self) -> Any:
        """An Awkward array of events, each a list of tracks with their lists of hits."""
        import awkward as ak

        def split(values: Any, offsets: NDArray[Any]) -> Any:
            return ak.unflatten(values, np.diff(offsets.astype(np.int64)))

        fields = {
            name: column
            for name, column in self.items()
            if not name.endswith(_NOT_OF_TRACKS) and not name.startswith(_OTHER_TABLES)
        }
        for name in _LISTS:
            fields[f"{name}_index"] = split(self[f"{name}_index"], self[f"{name}_offsets"])
        if len(self.hit_in_fit):
            for name in ("hit_residual", "hit_sigma", "hit_in_fit"):
                fields[name] = split(self[name], self.hit_offsets)
        return split(ak.zip(fields, depth_limit=1), self.offsets)
