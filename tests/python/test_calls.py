"""Long calls, and arrays that come through DLPack."""

import os
import signal
import sys
import tempfile

import numpy as np
import pytest
import sagitta
from test_module import PIXELS, helix, many


def test_a_call_in_batches_gives_the_tracks_of_the_command():
    # Under a memory limit, batches are small.
    options = {"memory_limit": 12_000_000, "residuals": True, "v0s": True}
    events = sagitta.simulate("alice-barrel", events=4, dn_deta=60)
    padded = {}
    for name in ("tpc_clusters", "its_hits", "trd_tracklets"):
        offsets = events[name]["offsets"]
        padded[name] = {**events[name], "offsets": np.repeat(offsets, [1, 1, 2, 1, 1])}
    hits, its, trd = padded.values()
    run = {"detector": "alice-barrel", "bz": 0.5, **options}
    whole = sagitta.reconstruct(sagitta.Events(hits, its=its, trd=trd), **run)
    assert len(whole.v0_x) > 0
    assert len(whole.its_index) > 0
    assert sagitta.reconstruct(hits, its=its, trd=trd, **run) == whole


def sparse(events=200_000):
    """So many events that they take several batches, of which only a few have hits."""
    hits = many(50)
    return {**hits, "offsets": 4 * (np.arange(events + 1) * 50 // events)}


def test_progress_is_told_and_changes_no_track(capsys):
    told = []
    options = {**PIXELS, "memory_limit": 4_000_000}
    tracks = sagitta.reconstruct(**sparse(), **options, progress=lambda *step: told.append(step))
    assert len(told) > 1
    assert told == sorted(told)
    assert told[-1] == (200_000, 200_000)
    assert np.array_equal(tracks.state, sagitta.reconstruct(**many(50), **PIXELS).state)
    assert np.array_equal(4 * tracks.offsets, sparse()["offsets"])
    assert capsys.readouterr().err == ""
    sagitta.reconstruct(**helix(), **PIXELS, progress=True)
    assert "reconstruct: 1 of 1 events" in capsys.readouterr().err


def test_ctrl_c_stops_a_call_in_memory_between_batches():
    reconstructor = sagitta.Reconstructor(**PIXELS, memory_limit=4_000_000)
    told = []

    def press(done, total):
        told.append(done / total)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        reconstructor.reconstruct(**sparse(), progress=press)
    assert len(told) == 1
    assert told[0] < 1
    assert len(reconstructor.reconstruct(**helix()).pt) == 1


def test_ctrl_c_stops_a_command_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def press(done, total):
        assert total == 10**6
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        sagitta.simulate("cms-pixel", events=10**6, progress=press)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)


def test_a_task_of_a_batch_job_runs_commands_alone(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    events = sagitta.simulate("cms-pixel", events=2, pileup=2)
    assert len(sagitta.reconstruct(events).status) == 2


class Exported:
    """An array that is known only through DLPack, and says that it is on some device."""

    def __init__(self, values, device=1):
        self.values, self.device = values, device

    def __len__(self):
        return len(self.values)

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, stream=None, **options):
        self.stream = stream
        return self.values.__dlpack__(**options)


def exported(hits, device):
    return {name: Exported(column.astype("f4"), device) for name, column in hits.items()}


def test_host_arrays_come_through_dlpack():
    expected = sagitta.reconstruct(**helix(), **PIXELS)
    assert sagitta.reconstruct(**exported(helix(), 1), **PIXELS) == expected
    assert sagitta.reconstruct(exported(helix(), 1), **PIXELS) == expected


def test_arrays_of_another_device_are_refused():
    with pytest.raises(sagitta.InputError, match="x is on a device of DLPack's type 8"):
        sagitta.reconstruct(**exported(helix(), 8), **PIXELS)


@pytest.fixture
def device(monkeypatch):
    """Takes the host for the back end's device, so that its arrays go the way of a GPU's."""
    if sagitta.backends()[0] not in ("serial", "openmp"):
        pytest.skip("this back end cannot read the host's memory")
    monkeypatch.setitem(sagitta._columns._GPUS, 2, (sagitta.backends()[0], 1))
    return 2


def test_device_arrays_are_read_in_place(device):
    hits = many(3)
    offsets = hits.pop("offsets")
    columns = exported(hits, device)
    columns["layer"] = Exported(np.tile(np.arange(4, dtype="i2"), 3), device)
    references = sys.getrefcount(columns["x"].values)
    expected = sagitta.reconstruct(**many(3), **PIXELS)
    assert sagitta.reconstruct(**columns, offsets=offsets, **PIXELS) == expected
    assert sagitta.reconstruct({**columns, "event": np.arange(12) // 4}, **PIXELS) == expected
    assert columns["x"].stream == 1
    left = sys.getrefcount(columns["x"].values)
    assert left == references


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_arrays_of_a_real_gpu_give_the_tracks_of_the_host_arrays(library):
    if sagitta.backends()[0] not in ("cuda", "hip"):
        pytest.skip("this build has no back end for the GPU")
    module = pytest.importorskip(library)
    hits = sagitta.simulate("cms-pixel", events=3)["hits"]
    on_host = {name: hits[name] for name in "xyz"}
    place = {"device": "cuda"} if library == "torch" else {}
    on_gpu = {name: module.asarray(values, **place) for name, values in on_host.items()}
    expected = sagitta.reconstruct(**on_host, offsets=hits["offsets"], **PIXELS)
    assert len(expected.pt) > 100
    assert sagitta.reconstruct(**on_gpu, offsets=hits["offsets"], **PIXELS) == expected


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("y", np.zeros(4), "y is read in place on the device, so it must be float32"),
        ("layer", np.zeros(4, "i8"), "must be uint16"),
        ("y", np.zeros(8, "f4")[::2], "contiguous"),
        ("y", np.zeros((2, 2), "f4"), "one dimension"),
        ("y", np.zeros(3, "f4"), "has 3 rows"),
        ("offsets", np.array([0, 4]), "offsets is on a GPU"),
        ("y", [0, 0, 0, 0], "y is on the host"),
    ],
)
def test_device_arrays_that_would_need_a_copy_are_refused(device, name, values, message):
    wrong = values if isinstance(values, list) else Exported(values, device)
    with pytest.raises(sagitta.InputError, match=message):
        sagitta.reconstruct(**{**exported(helix(), device), name: wrong}, **PIXELS)
