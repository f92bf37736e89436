"""The Python package, against the program."""

import gc
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sagitta

PIXELS = {"detector": "cms-pixel", "bz": 3.8}


def helix(pt=2.0):
    """The hits of one positive particle in the four barrels."""
    r = np.array([2.9, 6.8, 10.9, 16.0])
    turn = np.arcsin(r * 0.00299792458 * 3.8 / (2 * pt))
    return {"x": r * np.cos(turn), "y": -r * np.sin(turn), "z": 0.3 * r}


def many(events):
    hits = {name: np.tile(column, events) for name, column in helix().items()}
    return {**hits, "offsets": 4 * np.arange(events + 1)}


def test_one_particle_is_found():
    tracks = sagitta.reconstruct(**helix(), **PIXELS)
    assert tracks.pt == pytest.approx([2], rel=0.01)
    assert list(tracks["charge"]) == [1]
    assert list(tracks.hits(-1)) == [0, 1, 2, 3]
    assert tracks.covariance.shape == (1, 15)
    assert pickle.loads(pickle.dumps(tracks)) == tracks


@pytest.mark.parametrize(
    ("flags", "table", "run"),
    [
        ("--detector cms-pixel", "hits", PIXELS),
        (
            "--detector alice-barrel --frame 2",
            "tpc_clusters",
            {"detector": "alice-barrel", "bz": 0.5, "readout": "continuous"},
        ),
    ],
)
def test_the_tracks_are_those_of_the_program(program, flags, table, run):
    program(f"simulate -o events.h5 --events 3 {flags}")
    program("reconstruct events.h5 -o tracks.h5 --min-pt 0.3")

    def columns(name):
        return {k: v for k, v in program.read("events.h5", name).items() if k != "particle"}

    hits = columns(table)
    if table == "tpc_clusters":
        hits.update(its=columns("its_hits"), trd=columns("trd_tracklets"))
    tracks = sagitta.reconstruct(**hits, **run, min_pt=0.3)
    assert len(tracks.pt) > 50
    for name, column in program.read("tracks.h5", "tracks").items():
        assert np.array_equal(tracks[name], column), name


def test_any_column_of_numbers_will_do():
    expected = sagitta.reconstruct(**helix(), **PIXELS)
    for convert in (list, lambda c: c.astype(">f8"), lambda c: np.repeat(c, 2)[::2, None]):
        hits = {name: convert(column) for name, column in helix().items()}
        assert sagitta.reconstruct(**hits, layer=[0.0, 1, 2, 3], **PIXELS) == expected
    assert list(sagitta.reconstruct(x=[], y=[], z=[], **PIXELS).offsets) == [0, 0]


def test_a_column_outlives_its_result():
    pt = sagitta.reconstruct(**many(100), **PIXELS).pt
    gc.collect()
    sagitta.reconstruct(**helix(5), **PIXELS)
    assert pt == pytest.approx([2] * 100, rel=0.01)


@pytest.mark.parametrize("layer", [-1, 65539, 3.5, np.nan])
def test_a_layer_that_does_not_fit_is_an_invalid_hit(layer):
    with pytest.warns(UserWarning, match="1 hits were left out"):
        sagitta.reconstruct(**helix(), layer=[0, 1, 2, layer], **PIXELS)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"detector": "star"}, sagitta.ConfigError, "unknown detector"),
        ({"bz": None}, sagitta.ConfigError, "bz or field_map"),
        ({"settings": {"minpt": 1}}, sagitta.ConfigError, "nearest is 'min_pt'"),
        ({"backend": "abacus"}, sagitta.ConfigError, "abacus"),
        ({"x": [1]}, sagitta.InputError, "has 4 rows"),
        ({"x": np.eye(4)}, sagitta.InputError, "shape"),
        ({"x": list("abcd")}, sagitta.InputError, "numbers"),
        ({"z": None}, sagitta.InputError, "z is missing"),
        ({"layers": [0]}, sagitta.InputError, "layers is none of"),
        ({"offsets": [0, 9]}, sagitta.InputError, "ends at 9"),
        ({"z": [np.nan] * 4, "settings": {"strict": True}}, sagitta.InputError, "row 0"),
    ],
)
def test_mistakes_raise(change, kind, message):
    with pytest.raises(kind, match=message) as caught:
        sagitta.reconstruct(**{**helix(), **PIXELS, **change})
    assert isinstance(caught.value, sagitta.Error)
    assert isinstance(caught.value, ValueError)


def test_threads_get_their_own_tracks():
    shared = sagitta.Reconstructor(**PIXELS)

    def find(pt):
        own = sagitta.reconstruct(**helix(pt), **PIXELS)
        assert shared.reconstruct(**helix(pt)) == own
        return own.pt[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(find, range(1, 20))) == pytest.approx(range(1, 20), rel=0.01)


def test_other_threads_run_meanwhile():
    engine = sagitta.Reconstructor(**PIXELS)._engine
    hits = {k: v.astype("u8" if k == "offsets" else "f4") for k, v in many(20000).items()}
    go, order = threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and order.append("other"))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the other thread runs only if this one lets go of the GIL.
    try:
        engine.from_points(hits, {}, {}, None)
        other.start()
        go.set()
        engine.from_points(hits, {}, {}, None)
        order.append("own")
        other.join()
    finally:
        sys.setswitchinterval(interval)
    assert order == ["other", "own"]


def test_tracks_turn_into_an_awkward_array():
    pytest.importorskip("awkward")
    events = sagitta.reconstruct(**helix(), offsets=[0, 0, 4], **PIXELS).to_awkward()
    assert events.hit_index.tolist() == [[], [[0, 1, 2, 3]]]
    assert events[1, 0].pt == pytest.approx(2, rel=0.01)
