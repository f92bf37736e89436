"""sagitta import with truth: particle ids, tables of particles, ACTS's files, and large tables."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pytest

PIXELS = "-o out.h5 --detector cms-pixel --bz 3.8"


def write(path, **columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    Path(path).write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]) + "\n")


def event_of(table):
    return np.repeat(np.arange(len(table["offsets"]) - 1), np.diff(table["offsets"]).astype(int))


def imported(program):
    return {name: column.tolist() for name, column in program.read("out.h5").items()}


@pytest.fixture
def simulated(program):
    program("simulate -o events.h5 --detector cms-pixel --events 3 --pileup 5")
    return program.read("events.h5", "hits"), program.read("events.h5", "particles")


def test_a_table_of_particles_gives_the_figures_of_the_simulation(program, simulated):
    hits, truth = simulated
    event = event_of(truth)
    number = np.arange(len(event)) - truth["offsets"][event].astype(int) + 1
    places = {axis: 10 * hits[axis].astype(float) for axis in "xyz"}
    write("hits.csv", evt=event_of(hits), mc=1000 * hits["particle"], **places)
    pt = np.hypot(truth["px"], truth["py"])
    columns = {
        "evt": event,
        "mc": 1000 * number,
        "pt [MeV/c]": 1000 * pt,
        "eta": np.arcsinh(truth["pz"] / pt),
        "phi": np.arctan2(truth["py"], truth["px"]),
        "sign": truth["charge"],
        "primary": truth["primary"] == 1,
        **{name: 10 * truth[name] for name in ("vx", "vy", "vz")},
    }
    # The rows of the events are mixed.
    write("mc.csv", **{k: v[np.argsort(number, kind="stable")] for k, v in columns.items()})
    names = "--units mm --columns particle_id=mc --particle-columns charge=sign"
    program(f"import hits.csv --particles mc.csv {names} {PIXELS}")
    found = program.read("out.h5")
    for name in ("particle", "layer"):
        assert np.array_equal(found[f"hits/{name}"], hits[name])
    for name in ("offsets", "px", "py", "pz", "vx", "vz", "charge", "primary"):
        assert np.allclose(found[f"particles/{name}"], truth[name], atol=1e-4)
    figures = []
    for events in ("events.h5", "out.h5"):
        program(f"reconstruct {events} -o tracks.h5 --min-pt 0.3")
        figures.append(program.figures(events, "tracks.h5")["primary"]["efficiency"])
    assert figures[0] == figures[1] > 0.9


def hits_with_ids(ids, path="a.csv", events=None):
    ones = np.ones(len(ids), int)
    event = {} if events is None else {"event": events}
    write(path, x=2.9 * ones, y=0 * ones, z=ones, particle_id=np.array(ids, object), **event)


def test_ids_alone_are_numbered_within_each_event(program):
    hits_with_ids(
        [2**64 - 1, 0, 2**64 - 2, "", "7.0", 7, "mu1", "NaN", -1], events=[1] * 4 + [2] * 5
    )
    assert "give it as --noise-id" in program(f"import a.csv {PIXELS}").stderr
    found = imported(program)
    assert found["hits/particle"] == [2, 0, 1, 0, 1, 1, 2, 0, 0]
    assert not any(name.startswith("particles") for name in found)
    program(f"import a.csv {PIXELS} --noise-id -1")
    assert imported(program)["hits/particle"] == [3, 1, 2, 0, 1, 1, 2, 0, 0]
    hits_with_ids(["", ""])
    assert "all hits are noise" in program(f"import a.csv {PIXELS}").stderr


@pytest.mark.parametrize(
    "cell", ["4.5036E+15", "1.23457e+06", "9007199254740993.0", "1.5", "#REF!"]
)
def test_an_id_that_has_lost_digits_is_refused(program, cell):
    hits_with_ids([1, cell])
    program.refuses(f"import a.csv {PIXELS}", "a.csv: line 3: particle_id", cell)


def particles_with_ids(ids, path="p.csv", **more):
    ones = np.ones(len(ids), int)
    write(path, particle_id=ids, px=ones, py=ones, pz=ones, q=ones, **more)


def test_a_table_settles_which_ids_are_particles(program):
    hits_with_ids([0, -1, 5, 6])
    particles_with_ids([5, 0], vx=[0.5, 0], vy=[0, 0])
    assert (
        "1 hits are taken for noise" in program(f"import a.csv --particles p.csv {PIXELS}").stderr
    )
    assert imported(program)["hits/particle"] == [2, 0, 1, 0]
    assert imported(program)["particles/primary"] == [0, 1]
    program(f"import a.csv --particles p.csv {PIXELS} --beam-x 0.5")
    assert imported(program)["particles/primary"] == [1, 0]
    hits_with_ids([3], "b.csv")
    particles_with_ids([3], "q.csv")
    program(f"import a.csv b.csv --particles p.csv q.csv {PIXELS}")
    assert imported(program)["particles/offsets"] == [0, 2, 3]


def test_particles_that_do_not_go_with_the_hits_are_refused(program):
    line = f"import a.csv --particles p.csv {PIXELS}"
    hits_with_ids([1, 1], events=[0, 1])
    particles_with_ids([1])
    program.refuses(line, "p.csv: two events of hits would have the same particles")
    particles_with_ids([1, 1], event=[0, 0])
    program.refuses(line, "p.csv: line 3: its particle_id is that of an earlier line")
    particles_with_ids([1, 1], event=[5, 6])
    program.refuses(line, "no hit has the particle_id of a particle of its event")
    hits_with_ids([1])
    program.refuses(line, "p.csv: has several events, but the hits have no column event")
    program.refuses(f"{line} --columns particle_id=_", "a.csv: has no column particle_id")
    write("p.csv", particle_id=[1], q=[1], pt=[1])
    program.refuses(line, "p.csv: line 1: the particles need px, py and pz")
    program.refuses(line.replace("out.h5", "p.csv"), "would destroy p.csv")
    assert not list(Path().glob("out.h5*"))


def test_layers_may_count_within_a_volume(program, simulated):
    hits, _ = simulated
    layer = hits["layer"].astype(int)
    volume = np.select([layer < 4, layer < 7], ["barrel", "plus"], "minus")
    within = np.where(layer < 4, layer, (layer - 4) % 3) + 1
    write("a.csv", part=volume, layer=within, **{axis: hits[axis] for axis in "xyz"})
    program(f"import a.csv {PIXELS} --columns volume=part")
    assert imported(program)["hits/layer"] == layer.tolist()


def test_the_beam_is_stated_only_where_a_flag_gives_it(program):
    hits_with_ids([1])
    for flags, stated in (("", set()), ("--beam-z 0", {"beam_x", "beam_y", "beam_z"})):
        program(f"import a.csv {PIXELS} {flags}")
        with h5py.File("out.h5") as file:
            assert {name for name in file.attrs if name.startswith("beam")} == stated


def barcodes(vertex, particle, in_parts):
    """A barcode as ACTS writes it from version 44 on, or before."""
    vertex, particle = np.array(vertex, object), np.array(particle, object)
    if not in_parts:
        return {"particle_id": vertex << 52 | particle << 24}
    parts = {"pv": vertex, "sv": 0 * vertex, "part": particle, "gen": 0 * vertex}
    return {f"particle_id_{k}": v for k, v in {**parts, "subpart": 0 * vertex}.items()}


@pytest.mark.parametrize("in_parts", [False, True])
def test_the_files_of_acts_give_hits_with_their_truth(program, in_parts):
    stem = "event000000042"
    surface = [200 << 56 | layer << 36 | 17 << 8 for layer in (2, 2, 4, 4, 4, 6)]
    x, zeros = [29, 29, 68, 68, 68, 500], [0] * 6
    ids = barcodes([1, 4000, 1, 4000, 4000, 1], [3, 3, 3, 3, 3, 3], in_parts)
    write(f"{stem}-hits.csv", **ids, geometry_id=surface, tx=x, ty=zeros, tz=range(6), tt=zeros)
    columns = dict.fromkeys(["particle_type", "vx", "vy", "px", "py", "pz"], (0, 0))
    ids = barcodes([4000, 1], [3, 3], in_parts)
    write(f"{stem}-particles_simulated.csv", **ids, **columns, vz=[20, 30], q=[1, -1])
    assert "1 hits lie outside" in program(f"import {stem}-hits.csv {PIXELS}").stderr
    found = imported(program)
    assert found["hits/layer"] == [0, 0, 1, 1, 1]
    assert found["hits/particle"] == [2, 1, 2, 1, 1]
    assert (found["particles/vz"], found["events/id"]) == ([2, 3], [42])

    # The last measurement is a cluster of three hits. ACTS writes local_key as a raw byte.
    local = {"measurement_id": [0, 1, 2], "geometry_id": surface[:3], "local_key": ["\6"] * 3}
    write(f"{stem}-measurements.csv", **local, local0=zeros[:3])
    program.refuses(f"import {stem}-measurements.csv {PIXELS}", "import its spacepoint.csv")
    write(f"{stem}-measurements.csv", **local, global_x=x[:3], global_y=[0] * 3, global_z=[0] * 3)
    write(f"{stem}-measurement-simhit-map.csv", measurement_id=[0, 1, 2, 2, 2], hit_id=range(5))
    program(["import", *Path().glob("event*"), *PIXELS.split()])
    assert imported(program)["hits/particle"] == [2, 1, 1]

    pairs = {"measurement_id_1": [1, 0, 0], "measurement_id_2": [str(2**64 - 1), 1, 2]}
    places = {"x": x[:3], "y": zeros[:3], "z": zeros[:3], "var_r": zeros[:3]}
    write(f"{stem}-spacepoint.csv", **pairs, geometry_id_1=surface[:3], **places)
    program(["import", *Path().glob("event*"), *PIXELS.split()])
    found = imported(program)
    assert (found["hits/id"], found["hits/particle"]) == ([1, 0, 0], [1, 0, 2])
    assert np.allclose(found["hits/x"], [2.9, 2.9, 6.8])


@pytest.mark.parametrize(("is_mixed", "encoding"), [(False, "utf-16"), (True, "utf-8")])
def test_a_table_of_several_parts_keeps_every_row(program, is_mixed, encoding):
    row = np.arange(150_000)
    event = 100 - (row % 50 if is_mixed else row // 3000)
    lines = [f"{e},{i},2.9,0,0,{i % 7}\r\n" for i, e in enumerate(event.tolist())]
    text = "event,id,x,y,z,particle_id\r\n" + "".join(lines)
    Path("a.gz").write_bytes(gzip.compress(text.encode(encoding), 1))
    program(f"import a.gz {PIXELS}")
    found = program.read("out.h5")
    order = np.argsort(event, kind="stable") if is_mixed else row
    assert np.array_equal(found["hits/id"], order)
    assert np.array_equal(found["hits/particle"], order % 7)
    assert np.array_equal(
        np.repeat(found["events/id"], np.diff(found["hits/offsets"]).astype(int)), event[order]
    )
    assert sorted(path.name for path in Path().iterdir()) == ["a.gz", "out.h5"]
    if is_mixed:
        Path("a.csv").write_text(text + "1,1,2.9,0,oops,1\r\n", newline="")
        program.refuses(f"import a.csv {PIXELS}", "line 150002: z is 'oops'")
