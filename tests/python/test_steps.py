"""The functions over the command, and event and track files."""

import html
import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import sagitta

PIXELS = {"detector": "cms-pixel", "bz": 3.8}
BARRELS = {
    "kind": "silicon",
    "layers": [{"radius": r, "half_length": 40} for r in np.array([3.0, 7, 11, 16, 22])],
}


@pytest.fixture(scope="module")
def events():
    return sagitta.simulate("cms-pixel", events=3, pileup=8)


@pytest.fixture(scope="module")
def tracks(events):
    return sagitta.reconstruct(events, residuals=True)


def test_files_are_those_of_the_command(program, events, tracks):
    program("simulate -o events.h5 --detector cms-pixel --events 3 --pileup 8")
    program("reconstruct events.h5 -o tracks.h5 --residuals")
    assert sagitta.read_events("events.h5") == events
    assert sagitta.read_tracks("tracks.h5") == tracks
    events.write("e.h5")
    tracks.write("t.h5")
    assert program.same("e.h5", "events.h5")
    assert program.same("t.h5", "tracks.h5")
    score = sagitta.evaluate(events, tracks, page=False)
    assert score["primary"] == program.figures("e.h5", "t.h5")["primary"]
    assert score["primary"]["efficiency"] > 0.9


def test_tracks_from_memory_make_the_same_file(program, events, tracks):
    own = sagitta.Reconstructor(**PIXELS, residuals=True).reconstruct(events)
    assert own == tracks
    own.write("own.h5")
    tracks.write("tracks.h5")
    for group in ("tracks", "vertices", "track_hits"):
        assert program.same("own.h5", "tracks.h5", group)
    assert own.attrs["configuration"] == tracks.attrs["configuration"]
    assert np.array_equal(sagitta.refit(events.hits, own).pt, sagitta.refit(events, tracks).pt)


def test_a_refit_keeps_the_field_map_of_tracks_from_memory(program):
    events = sagitta.simulate("cms-pixel", events=1, pileup=8, vary_field=0.2)
    events.write("map.h5")
    tracks = sagitta.reconstruct(events.hits, detector="cms-pixel", field_map="map.h5")
    assert tracks == sagitta.reconstruct(events)
    assert tracks.attrs["bz"] == pytest.approx(3.8)
    refitted = sagitta.refit(events.hits, tracks)
    assert refitted == sagitta.refit(events, tracks, field_map="map.h5")
    assert refitted != sagitta.refit(events, tracks, bz=3.8)


def test_lists_of_hits_are_fitted_and_carried_on(events, tracks):
    lists = {name: tracks[name] for name in ("offsets", "hit_offsets", "hit_index")}
    fitted = sagitta.refit(events, lists)
    assert np.median(np.sort(fitted.pt) / np.sort(tracks.pt)) == pytest.approx(1, abs=0.01)
    there = sagitta.extrapolate(events, tracks, radius=20)
    assert there["reached"].mean() > 0.9
    assert np.hypot(there["x"], there["y"])[there["reached"] == 1] == pytest.approx(20, abs=0.01)


def test_arguments_replace_what_events_state(events, tracks):
    assert np.array_equal(sagitta.reconstruct(events, bz=-3.8).charge, -tracks.charge)
    assert sagitta.reconstruct(events, beam_z=0.5).attrs["beam_z"] == 0.5
    assert list(sagitta.reconstruct(events, events=slice(1, None)).ids) == [1, 2]


def test_a_detector_can_be_a_mapping():
    events = sagitta.simulate(BARRELS, events=1, pileup=5, bz=2)
    assert events.hits["layer"].max() == 4
    tracks = sagitta.reconstruct(events.hits, detector=BARRELS, bz=2)
    assert sagitta.evaluate(events, tracks, page=False)["primary"]["efficiency"] > 0.9
    with pytest.raises(sagitta.ConfigError, match="colour"):
        sagitta.Reconstructor({**BARRELS, "colour": "red"}, 2)


def test_clusters_are_packed_and_come_back():
    events = sagitta.simulate(events=1, dn_deta=5)
    with pytest.warns(UserWarning, match="particle"):
        packed = sagitta.compress(events)
    back = sagitta.decompress(packed).hits
    assert np.sort(back["pad"]) == pytest.approx(np.sort(events.hits["pad"]), abs=1 / 128)
    some = sagitta.decompress(packed, sectors=range(9), time=slice(None, 300)).hits
    assert len(some["pad"]) == np.sum((back["sector"] < 9) & (back["time"] < 300)) > 0
    assert np.array_equal(sagitta.reconstruct(packed).clusters["pad"], back["pad"])


def test_digits_and_pages_are_tracked():
    digits = sagitta.simulate(events=1, dn_deta=5, digits=True)
    pages = sagitta.encode(digits, "row12")
    assert pages.hits["pages"].shape[1] == 8192
    assert len(sagitta.decode(pages).hits["pad"]) == len(digits.hits["pad"])
    score = sagitta.evaluate(pages, sagitta.reconstruct(pages), page=False)
    assert score["primary"]["efficiency"] == 1


def test_pages_show_in_a_notebook(program, events, tracks):
    score = sagitta.evaluate(events, tracks)
    for shown, page in ((score, score.page), (picture := sagitta.display(events, tracks), picture)):
        framed = re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)"></iframe>', shown._repr_html_())
        assert html.unescape(framed[1]) == page.html
        page.save("page.html")
        assert Path("page.html").read_text("utf-8") == page.html
    assert "efficiency" in score.page.html.lower()


def test_evaluate_takes_a_selection_and_other_tracks(events, tracks):
    soft, hard = (sagitta.evaluate(events, tracks, min_pt=pt, compare=tracks) for pt in (0.5, 1))
    assert 0 < hard["selection"]["share"] < soft["selection"]["share"] < 1


def test_calibrate_gives_a_detector_with_a_beam_line(program):
    events = sagitta.simulate("cms-pixel", events=4, pileup=20)
    measured = sagitta.calibrate(events)
    assert measured.detector["beam"]["x"] == pytest.approx(0, abs=0.01)
    assert measured.report["tracks"] > 100
    measured.save("measured.toml")
    by_file = sagitta.reconstruct(events.hits, detector="measured.toml", bz=3.8)
    assert len(by_file.pt) > 100
    assert sagitta.reconstruct(events.hits, detector=measured.detector, bz=3.8) == by_file


def test_errors_of_the_command_are_raised(program, events, tracks):
    with pytest.raises(sagitta.ConfigError, match="--pile-up"):
        sagitta.simulate(pile_up=3)
    with pytest.raises(sagitta.InputError, match=r"^absent\.h5: cannot be read"):
        sagitta.reconstruct("absent.h5")
    with pytest.raises(sagitta.InputError, match=r"^tracks\.h5: these are not the tracks"):
        sagitta.evaluate(sagitta.simulate("cms-pixel", events=3, pileup=8, seed=2), tracks)
    with pytest.raises(sagitta.InputError, match="folder does not exist"):
        tracks.write("absent/tracks.h5")


def test_an_event_that_fails_is_a_warning():
    with pytest.warns(UserWarning, match=r"event 0|1 of 1 events"):
        tracks = sagitta.reconstruct(sagitta.simulate(events=1, dn_deta=200), memory_limit=10**6)
    assert list(tracks.status) == [1]


def test_event_files_are_read_however_they_were_saved(program, events):
    hits = events.hits
    event = np.repeat(np.arange(3), np.diff(hits["offsets"].astype(int)))
    with h5py.File("records.h5", "w") as file:
        file["hits"] = np.rec.fromarrays([event, *(hits[n] for n in "xyz")], names="event,x,y,z")
    with h5py.File("odd.h5", "w") as file:
        file.attrs.update(detector=np.bytes_("cms-pixel"), bz=[3.8])
        for name in ("x", "y", "z", "offsets"):
            file[f"hits/{name}"] = hits[name].astype(">f8")[None, :]
    for name in ("records.h5", "odd.h5"):
        read = sagitta.read_events(name).hits
        assert all(np.array_equal(read[n], hits[n]) for n in ("x", "y", "z", "offsets"))
    assert sagitta.read_events("odd.h5").attrs == PIXELS

    with h5py.File("odd.h5", "a") as file:
        file.create_dataset("hits/layer", hits["x"].shape, "u2")
    with pytest.raises(sagitta.InputError, match="/hits/layer"):
        sagitta.read_events("odd.h5")
    Path("short.h5").write_bytes(Path("records.h5").read_bytes()[:3000])
    with pytest.raises(sagitta.InputError, match=r"short\.h5"):
        sagitta.read_events("short.h5")


def test_text_goes_through_import(program):
    Path("hits.csv").write_text("event;a;y;z\n7;29;0;8,7\n7;68;-1;20,4\n")
    events = sagitta.read_events("hits.csv", columns={"x": "a"}, units="mm", **PIXELS)
    assert list(events.ids) == [7]
    assert events.hits["x"] == pytest.approx([2.9, 6.8])
