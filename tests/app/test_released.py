"""The files that the release b1d66ff wrote, which every later one must read."""

from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("released_files")


def hit_lists(tracks, kind="hit"):
    ends = tracks[f"{kind}_offsets"][1:-1].astype(int)
    return [hits.tolist() for hits in np.split(tracks[f"{kind}_index"], ends)]


@pytest.mark.parametrize(("name", "tracks"), [("tpc", 21), ("pixel", 89)])
def test_tracks_are_refitted_scored_and_drawn(program, name, tracks):
    program(f"refit {name}.h5 {name}-tracks.h5 -o refitted.h5")
    stored, refitted = (program.read(f, "tracks") for f in (f"{name}-tracks.h5", "refitted.h5"))
    assert len(refitted["pt"]) == tracks
    assert stored.keys() <= refitted.keys()
    assert np.array_equal(stored["offsets"], refitted["offsets"])
    for kind in (c.removesuffix("_index") for c in stored if c.endswith("_index")):
        assert sorted(hit_lists(stored, kind)) == sorted(hit_lists(refitted, kind)), kind
    assert np.median(abs(refitted["pt"] / stored["pt"] - 1)) < 0.02
    assert program.figures(f"{name}.h5", f"{name}-tracks.h5")["primary"]["efficiency"] > 0.9
    program(f"display {name}.h5 {name}-tracks.h5 -o a.html")
    assert Path("a.html").stat().st_size > 10_000


@pytest.mark.parametrize("name", ["tpc", "pixel"])
def test_events_settings_and_policies_give_the_released_tracks_again(program, name):
    program(f"reconstruct {name}.h5 -o tracks.h5 --config settings.toml --policies policies.toml")
    program(f"reconstruct {name}.h5 -o untuned.h5 --config settings.toml")
    assert program.same("tracks.h5", "untuned.h5")

    def hit_sets(path):
        return set(map(frozenset, hit_lists(program.read(path, "tracks"))))

    stored = hit_sets(f"{name}-tracks.h5")
    assert len(stored & hit_sets("tracks.h5")) >= 0.9 * len(stored)


def test_packed_clusters_come_back_whole(program):
    program("decompress packed.h5 -o clusters.h5")
    for table in ("tpc_clusters", "its_hits", "trd_tracklets", "particles"):
        assert program.same("clusters.h5", "unpacked.h5", table), table


def test_pages_decode_to_their_digits_and_give_the_same_tracks(program):
    program("decode pages.h5 -o decoded.h5")
    assert program.same("decoded.h5", "digits.h5", "tpc_digits")
    program("reconstruct pages.h5 -o from_pages.h5")
    program("reconstruct digits.h5 -o from_digits.h5")
    assert len(program.read("from_pages.h5", "tracks")["pt"]) > 0
    assert program.same("from_pages.h5", "from_digits.h5", "tracks")
