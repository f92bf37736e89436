"""sagitta import, on whole files. tests/io/import_test.cpp has the dialects."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pytest

PIXELS = "-o out.h5 --detector cms-pixel --bz 3.8"


@pytest.fixture
def rows(program):
    """The columns event, x, y and z of simulated events."""
    program("simulate -o events.h5 --detector cms-pixel --events 3 --pileup 5")
    hits = program.read("events.h5", "hits")
    event = np.repeat([7, 3, 9], np.diff(hits["offsets"]).astype(int))
    return np.stack([event, hits["x"], hits["y"], hits["z"]], axis=1)


def test_a_table_of_numpy_gives_the_tracks_of_its_events(program, rows):
    np.savetxt("points.txt.gz", rows * [1, 10, 10, 10], header="event x y z")
    program.refuses(f"import points.txt.gz {PIXELS}", "points.txt.gz", "millimetres", "--units")
    program(f"import points.txt.gz {PIXELS} --units mm")
    assert list(program.read("out.h5")["events/id"]) == [7, 3, 9]
    program("reconstruct out.h5 -o tracks.h5")
    program("reconstruct events.h5 -o expected.h5")
    assert program.same("tracks.h5", "expected.h5", "tracks")


def test_each_file_is_an_event(program, rows):
    for event in (7, 3, 9):
        np.savetxt(f"{event}.csv", rows[rows[:, 0] == event], delimiter=",")
    program.refuses(f"import 7.csv {PIXELS}", "7.csv: no line names the columns x, y, z; line 1")
    program(f"import 7.csv 3.csv 9.csv {PIXELS} --columns _,x,y,z")
    found = program.read("out.h5")
    assert np.array_equal(found["hits/offsets"], program.read("events.h5")["hits/offsets"])
    assert list(found["events/id"]) == [0, 1, 2]


def test_utf16_is_read(program):
    Path("a.txt").write_text("Détecteur\nx\ty\tz\n2,9\t0\t−1\n", encoding="utf-16")
    program(f"import a.txt {PIXELS}")
    assert list(program.read("out.h5")["hits/z"]) == [-1]


def test_what_cannot_be_used_is_refused_and_nothing_is_written(program):
    Path("a.csv").write_text("x,y,z\n2.9,0,0\n")
    Path("b.csv").write_text("x,y,z,layer\n2.9,0,0,0\n")
    Path("cut.gz").write_bytes(gzip.compress(b"x,y,z\n" + b"2.9,0,0\n" * 999)[:-12])
    Path("book.xlsx").write_bytes(b"PK\3\4\0\0")
    program.refuses(f"import a.csv b.csv {PIXELS}", "b.csv: has x, y, z, layer, but a.csv")
    program.refuses(f"import cut.gz {PIXELS}", "cut.gz", "cut short")
    program.refuses(f"import book.xlsx {PIXELS}", "not a text file")
    program.refuses(f"import absent.csv {PIXELS}", "absent.csv: cannot be read")
    program.refuses("import a.csv -o a.csv --detector cms-pixel --bz 1", "would destroy")
    assert not list(Path().glob("out.h5*"))


def test_truth_comes_from_the_files_beside_those_of_trackml(program):
    line = "import event05-hits.csv event05-truth.csv -o out.h5 --detector trackml-pixel --bz 2"
    Path("event05-hits.csv").write_text(
        "hit_id,x,y,z,volume_id,layer_id\n1,72,0,5,8,4\n2,260,0,5,13,2\n3,50,0,-700,7,12\n"
    )
    Path("event05-truth.csv").write_text("hit_id,particle_id\n3,900719925474099301\n1,0\n2,0\n")
    program.refuses(line, "event05-particles.csv is missing")
    Path("event05-particles.csv").write_text(
        "particle_id,vx,vy,vz,px,py,pz,q\n"
        "900719925474099300,20,0,0,1,0,0,1\n900719925474099301,0,0,30,1,0,0,-1\n"
    )
    for name in ("truth", "particles"):
        flags = f"-o ./event05-{name}.csv --detector trackml-pixel --bz 2"
        program.refuses(f"import event05-hits.csv {flags}", f"would destroy event05-{name}.csv")
    assert "1 hits lie outside" in program(line).stderr
    found = {name: list(column) for name, column in program.read("out.h5").items()}
    assert found["hits/layer"] == [1, 12]
    assert found["hits/particle"] == [0, 2]
    assert found["particles/primary"] == [0, 1]
    assert found["particles/vz"] == [0, 3]
    assert found["events/id"] == [5]


def test_the_export_of_alice_is_the_recorded_event(program, public_data):
    flags = ["-o", "out.h5", "--detector", "alice-tpc-run1", "--bz", "-0.5"]
    program(["import", public_data / "csv/alice_event.csv", *flags])
    found, known = program.read("out.h5"), program.read(public_data / "alice_pp_2010.h5")
    for table, column in (("hits", "z"), ("its_hits", "z"), ("its_hits", "layer")):
        first, end = known[f"{table}/offsets"][22:24]
        expected = np.sort(known[f"{table}/{column}"][first:end])
        assert np.allclose(np.sort(found[f"{table}/{column}"]), expected, atol=0.01)
    assert found["hits/layer"].max() == 158
    program("reconstruct out.h5 -o tracks.h5")
    assert len(program.read("tracks.h5")["tracks/its_index"]) > 40


def test_an_event_of_trackml_is_imported_and_found(program, public_data):
    flags = ["-o", "out.h5", "--detector", "trackml-pixel", "--bz", "2"]
    program(["import", *sorted(public_data.glob("csv/event*")), *flags])
    assert len(program.read("out.h5")["hits/x"]) == 2783
    program("reconstruct out.h5 -o tracks.h5")
    assert program.figures("out.h5", "tracks.h5")["primary"]["efficiency"] > 0.97


def test_events_of_two_runs_stay_apart_and_ignored_columns_are_named(program):
    lines = [f"{run},-3,2.9,0,{run},5,a\n" for run in (2, 1, 2)]
    Path("a.csv").write_text("Run,EventNo,x,y,z,adc,note\n" + "".join(lines))
    assert (
        "a.csv: these columns are ignored: adc, note\n" in program(f"import a.csv {PIXELS}").stderr
    )
    found = {name: column.tolist() for name, column in program.read("out.h5").items()}
    assert found["hits/offsets"] == [0, 1, 3]
    assert found["hits/z"] == [1, 2, 2]
    assert found["events/run"] == [1, 2]
    assert found["events/id"] == [-3, -3]
    Path("b.csv").write_text("shot,x,y,z\n1,2.9,0,0\n2,2.9,0,0\n")
    assert "ignored: shot. If one of them" in program(f"import b.csv {PIXELS}").stderr


NUMBERINGS = {
    "count from 1": lambda layer: layer + 1,
    "within a volume": lambda layer: np.where(layer < 4, layer, (layer - 4) % 3),
    "are not the detector's": lambda layer: np.where(layer < 4, layer, (layer - 1) % 6 + 4),
}


@pytest.mark.parametrize("message", NUMBERINGS)
def test_other_layer_numbers_are_refused_in_text_and_in_hdf5(program, rows, message):
    with h5py.File("events.h5", "r+") as file:
        layer = file["hits/layer"][...] = NUMBERINGS[message](file["hits/layer"][...])
    np.savetxt("a.txt", np.c_[rows, layer], header="event x y z layer")
    program.refuses(f"import a.txt {PIXELS}", "a.txt", message, "--columns layer=_")
    program.refuses("reconstruct events.h5 -o tracks.h5", "events.h5: /hits", message)
    assert "ignored: layer" in program(f"import a.txt {PIXELS} --columns layer=_").stderr
    program("reconstruct out.h5 -o tracks.h5 --strict")


@pytest.mark.parametrize(
    "column",
    [
        "hits/layer",
        "tpc_clusters/row",
        "tpc_clusters/sector",
        "its_hits/layer",
        "trd_tracklets/layer",
    ],
)
def test_numbers_from_one_are_refused_in_every_table(program, column):
    points = "--points" if column == "hits/layer" else ""
    program(f"simulate -o events.h5 --detector alice-barrel --events 2 --dn-deta 30 {points}")
    with h5py.File("events.h5", "r+") as file:
        file[column][...] += 1
    program.refuses("reconstruct events.h5 -o tracks.h5", column.split("/")[0], "count from 1")
