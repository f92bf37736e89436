"""Tables of other libraries, their files, and the truth in them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sagitta

ak = pytest.importorskip("awkward")
pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
uproot = pytest.importorskip("uproot")

PIXELS = {"detector": "cms-pixel", "bz": 3.8}
EXAMPLE = Path(__file__).parents[2] / "examples/parquet_to_root.py"
LONG = 2**62 + 1  # Ids from here on do not survive as floats.


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def events():
    return sagitta.simulate("cms-pixel", events=3, pileup=8)


@pytest.fixture(scope="module")
def tracks(events):
    return sagitta.reconstruct(events, residuals=True)


def with_long_ids(frame):
    ids = frame.pop("particle").astype("i8")
    return frame.assign(particle_id=np.where(ids > 0, LONG + ids, 0))


FORMS = {
    "frame": lambda e: e.to_pandas(),
    "other names": lambda e: e.to_pandas().rename(columns={"event": "EventNo", "x": "X"}),
    "indexed frame": lambda e: e.to_pandas().set_index("event"),
    "frame of awkward": lambda e: ak.to_dataframe(e.to_awkward()),
    "frame of lists": lambda e: pd.DataFrame({n: e.to_awkward()[n].tolist() for n in "xyz"}),
    "nullable frame": lambda e: e.to_pandas().convert_dtypes(),
    "records": lambda e: e.to_pandas().to_records(),
    "arrow": lambda e: pa.Table.from_pandas(e.to_pandas()),
    "lists of records": lambda e: e.to_awkward(),
    "records of lists": lambda e: ak.Array({n: e.to_awkward()[n] for n in "xyz"}),
    "nested": lambda e: ak.zip(
        {"hits": e.to_awkward(), "event": e.ids, "weight": e.ids}, depth_limit=1
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_the_same_tracks(events, tracks, form):
    assert sagitta.reconstruct(FORMS[form](events), residuals=True, **PIXELS) == tracks


def test_columns_may_be_awkward_lists(events, tracks):
    hits = events.to_awkward()
    assert sagitta.reconstruct(x=hits.x, y=hits.y, z=hits.z, residuals=True, **PIXELS) == tracks


def test_shuffled_rows_in_mm_find_their_events(events, tracks):
    frame = events.to_pandas().sample(frac=1, random_state=1)
    frame = frame.assign(**{n: frame[n].astype(float) * 10 for n in "xyz"})
    frame = frame.assign(run=frame.event // 2, event=frame.event % 2 + 7).rename(columns={"x": "a"})
    found = sagitta.reconstruct(frame, columns={"x": "a"}, units="mm", **PIXELS)
    assert list(found.ids) == [7, 8, 7]
    assert np.array_equal(found.pt, tracks.pt)
    last = frame[frame.run == 1].iloc[found.hits(-1)]
    assert np.array_equal(last.index, events.hits["offsets"][2] + tracks.hits(-1))


def test_a_missing_value_is_an_invalid_hit(events):
    frame = events.to_pandas().convert_dtypes()
    frame.loc[0, "x"] = frame.loc[1, "layer"] = None
    for table in (frame, pa.Table.from_pandas(frame)):
        with pytest.warns(UserWarning, match="2 hits were left out"):
            sagitta.reconstruct(table, **PIXELS)


def save_parquet(hits, particles):
    hits.to_parquet("hits.pq")
    particles.to_parquet("particles.pq")
    return "hits.pq", "particles.pq"


def save_root(hits, particles):
    with uproot.recreate("both.root") as file:
        for name, frame in (("hits", hits), ("particles", particles)):
            file.mktree(name, dict(frame.dtypes)).extend({n: frame[n].to_numpy() for n in frame})
    return ("both.root",)


def save_rntuple(hits, particles):
    with uproot.recreate("tuple.root") as file:
        file.mkrntuple("events", ak.Array(nested(hits, particles)))
    return ("tuple.root",)


def save_folder(hits, particles):
    hits.assign(note="text").to_parquet("folder", partition_cols=["event"])
    return "folder", particles


def nested(hits, particles):
    def lists(frame):
        frame = frame.sort_values("event", kind="stable")
        columns = {name: frame[name].to_numpy() for name in frame if name != "event"}
        return ak.unflatten(ak.zip(columns), np.bincount(frame.event))

    return {"hits": lists(hits), "particles": lists(particles)}


def save_nested_parquet(hits, particles):
    ak.to_parquet(ak.Array(nested(hits, particles)), "nested.parquet")
    return ("nested.parquet",)


def save_nested_root(hits, particles):
    branches = nested(hits, particles)
    with uproot.recreate("nested.root") as file:
        file["note"] = "no tree"
        file.mktree("a/events", {n: v.type.content for n, v in branches.items()}).extend(branches)
        file.mktree("other", {"x": "f4"})
    return ("nested.root:a/events",)


@pytest.mark.parametrize(
    "save",
    [save_parquet, save_folder, save_nested_parquet, save_root, save_nested_root, save_rntuple],
)
def test_hits_and_truth_come_from_files(events, tracks, save):
    hits = with_long_ids(events.to_pandas())
    particles = with_long_ids(events.to_pandas("particles")).sample(frac=1, random_state=1)
    read = sagitta.read_events(*save(hits, particles), **PIXELS)
    assert np.array_equal(read.hits["x"], events.hits["x"])
    own, expected = (sagitta.evaluate(e, tracks, page=False) for e in (read, events))
    assert own["primary"] == expected["primary"]
    assert own["fake_rate"] == expected["fake_rate"]


def test_ids_alone_are_numbered_within_each_event():
    ids = pd.array([LONG, LONG + 1, None, LONG, LONG + 1, 0], "Int64")
    frame = pd.DataFrame(
        {"event": [5, 5, 5, 5, 2, 2], "x": 1.0, "y": 0, "z": 0, "particle_id": ids}
    )
    events = sagitta.Events(frame)
    assert list(events.ids) == [5, 2]
    assert list(events.hits["particle"]) == [1, 2, 0, 1, 1, 0]
    assert "particles" not in events
    with pytest.warns(UserWarning, match="ids alone, as px differs"):
        assert sagitta.Events(frame.assign(px=range(6), py=0, pz=0, charge=1)) == events


def test_evaluate_takes_ids_alone(events, tracks):
    score = sagitta.evaluate(with_long_ids(events.to_pandas()), tracks, page=False)
    assert score["tracks"] == len(tracks.pt)
    assert score["fake_rate"] == sagitta.evaluate(events, tracks, page=False)["fake_rate"]


def test_a_table_of_particles_may_count_from_0():
    hits = {"x": [1, 2, 3, 4], "y": [0] * 4, "z": [0] * 4, "particle_id": [1, 0, -1, 9]}
    particles = {
        "id": [0, 1],
        "pt": [1, 2],
        "eta": [0, 0],
        "phi": [0, 0],
        "q": [1, -1],
        "vx": [0, 2],
    }
    with pytest.warns(UserWarning, match="1 hits name no particle"):
        events = sagitta.Events(hits, particles, units="mm")
    assert list(events.hits["particle"]) == [2, 1, 0, 0]
    assert list(events["particles"]["px"]) == [1, 2]
    assert list(events["particles"]["primary"]) == [1, 0]
    moved = sagitta.Events({**hits, "particle_id": [0] * 4}, particles, units="mm", beam_x=0.2)
    assert list(moved["particles"]["primary"]) == [0, 1]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"z": None}, {}, "z is missing among x, y"),
        ({"x": ["a", "b"]}, {}, "x must be a column of numbers"),
        ({"y": [1]}, {}, "y has 1 rows, but x has 2"),
        ({"x": [[1], [2, 3]]}, {}, "only one of x and y has a list"),
        ({"event": [1, np.nan]}, {}, "event has the value nan"),
        ({"evt": [1, 1], "event_id": [1, 2]}, {}, "evt and event_id may each be event"),
        ({"trigger": [1, 2]}, {}, "trigger may tell events apart"),
        ({"particle_id": [1, float(LONG)]}, {}, "must be stored as integers"),
        ({"offsets": [0, 3]}, {}, "offsets must rise from 0"),
        ({}, {"columns": {"layer": "plane"}}, "layer as 'plane'"),
        ({}, {"particles": {"id": [1], "px": [1]}}, "the hits need a column particle_id"),
        ({"particle": [1, 1]}, {"particles": {"id": [1, 1], "px": [1, 1]}}, "have the id 1"),
        ({"particle": [1, 1]}, {"particles": {"id": [1], "px": [1]}}, "py is missing"),
    ],
)
def test_a_doubtful_table_is_refused(change, options, message):
    with pytest.raises(sagitta.InputError, match=message):
        sagitta.Events({"x": [1, 2], "y": [1, 2], "z": [1, 2], **change}, **options)


def test_a_damaged_file_is_named(events):
    for path in (
        save_parquet(events.to_pandas(), pd.DataFrame())[0],
        *save_root(*[events.to_pandas()] * 2),
    ):
        Path(path).write_bytes(Path(path).read_bytes()[:2000])
        with pytest.raises(sagitta.InputError, match=f"^{path}: "):
            sagitta.read_events(path)


def test_tracks_go_to_pandas(tracks):
    frame = tracks.to_pandas()
    assert np.array_equal(frame.pt, tracks.pt)
    assert np.array_equal(frame.state_4, tracks.state[:, 4])
    assert np.array_equal(frame.groupby("event").size(), np.diff(tracks.offsets))
    hits = tracks.to_pandas("hits").merge(frame.tail(1), on=["event", "track"])
    assert np.array_equal(hits.hit, tracks.hits(-1))
    assert np.array_equal(hits.residual_1, tracks.hit_residual[-len(hits) :, 1])
    vertices = tracks.to_pandas("vertices").set_index(["event", "vertex"])
    joined = frame[frame.vertex >= 0].join(vertices.z, on=["event", "vertex"])
    assert np.median(abs(joined.z0 - joined.z)) < 0.02


def test_tracks_go_to_root_and_parquet(tracks):
    tracks.to_root("tracks.root")
    tracks.to_parquet("tracks.parquet")
    with uproot.open("tracks.root") as file:
        assert file.classname_of("tracks") == "TTree"
        assert np.array_equal(file["vertices"]["z"].array(), tracks.vertex_z)
        tables = [file["tracks"].arrays(), ak.from_parquet("tracks.parquet")]
    for table in tables:
        assert np.array_equal(table.covariance, tracks.covariance)
        assert np.array_equal(table.charge, tracks.charge)
        assert np.array_equal(ak.flatten(table.hit_index), tracks.hit_index)
    assert np.array_equal(ak.flatten(tables[0].hit_residual_1), tracks.hit_residual[:, 1])
    assert ak.flatten(tables[1].hit_residual).tolist() == tracks.hit_residual.tolist()
    assert np.array_equal(pd.read_parquet("tracks.parquet").pt, tracks.pt)


def test_no_tracks_make_empty_tables():
    tracks = sagitta.reconstruct(pd.DataFrame({"event": [], "x": [], "y": [], "z": []}), **PIXELS)
    tracks.to_root("none.root")
    tracks.to_parquet("none.parquet")
    assert len(tracks.to_pandas()) == len(pd.read_parquet("none.parquet")) == 0
    assert uproot.open("none.root")["tracks"].num_entries == 0


def test_the_example_goes_from_parquet_to_a_plot_and_root(events, tracks):
    assert len(EXAMPLE.read_text().splitlines()) < 20
    particles = events.to_pandas("particles")
    hits = events.to_pandas().merge(particles, on=["event", "particle"], how="left")
    with_long_ids(hits).to_parquet("hits.parquet")
    line = [sys.executable, EXAMPLE, "hits.parquet", "cms-pixel", "3.8"]
    printed = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True).stdout
    efficiency = sagitta.evaluate(events, tracks, page=False)["primary"]["efficiency"]
    assert efficiency > 0.9
    assert f"{efficiency:.1%}" in printed
    assert "efficiency" in Path("efficiency.html").read_text("utf-8").lower()
    assert np.array_equal(uproot.open("tracks.root")["tracks"]["pt"].array(), tracks.pt)
