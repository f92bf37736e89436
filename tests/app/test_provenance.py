"""What one step hands to the next: conditions, the identity of hits, marks and ids."""

import os
import resource
import shutil
import subprocess
from pathlib import Path
from zlib import crc32

import h5py
import numpy as np
import pytest

PIXELS = "--detector cms-pixel --pileup 5 --events 4"
BARREL = "--detector alice-barrel --dn-deta 20 --events 3"
MAPS = "--vary-field 0.1 --distort 3 --vary-gain 0.3"
USES = ("refit {} -o out.h5", "evaluate {}", "display {} -o out.html")
RECORDS = ("field_checksum", "calibration_checksum")


def attributes(path):
    with h5py.File(path) as file:
        return dict(file.attrs)


def change(path, name, values):
    with h5py.File(path, "r+") as file:
        old = file.pop(name)[...] if name in file else None
        file[name] = values(old) if callable(values) else values


def remove(path, *names):
    with h5py.File(path, "r+") as file:
        for name in names:
            del (file if name in file else file.attrs)[name]


def as_first_release(path):
    with h5py.File(path) as file:
        records = [f"events/{name}" for name in file["events"] if name.endswith("checksum")]
        maps = {"field", "pad_gain", "distortion"} & set(file)
    remove(path, *RECORDS, *records, *maps)


def median_pt(program, path):
    return np.median(program.read(path)["tracks/pt"])


def refuses_pair(program, events, tracks, flags=""):
    for use in USES:
        line = use.format(f"{events} {tracks}") + (flags if "display" in use else "")
        program.refuses(line, events, tracks)
    assert not list(Path().glob("out.*"))


def takes_pair(program, events, tracks, flags=""):
    for use in USES:
        program(use.format(f"{events} {tracks}") + (flags if "display" in use else ""))
    assert program.figures(events, "out.h5")["primary"]["efficiency"] > 0.9
    for path in Path().glob("out.*"):
        path.unlink()


def test_refit_keeps_detector_field_and_settings_unless_a_flag_changes_them(program):
    program(f"simulate -o events.h5 {PIXELS}")
    remove("events.h5", "detector")
    with h5py.File("events.h5", "r+") as file:
        file.attrs["bz"] = 2.0
    Path("own.toml").write_text('base = "cms-pixel"\nbeam_sigma_z = 4\n')
    program("reconstruct events.h5 -o a.h5 --detector own.toml --bz 3.8 --set mass=0.5")
    Path("own.toml").unlink()
    Path("more.toml").write_text("min_pt = 0.7\n")
    program("refit events.h5 a.h5 -o b.h5 --config more.toml")
    program("refit events.h5 b.h5 -o c.h5 --bz 1.9")
    program("refit events.h5 c.h5 -o d.h5 --detector cms-pixel")
    ratios = [median_pt(program, f"{name}.h5") / median_pt(program, "a.h5") for name in "bcd"]
    assert ratios == pytest.approx([1, 0.5, 0.5], rel=0.03)
    assert attributes("c.h5")["detector_toml"] == attributes("a.h5")["detector_toml"]
    assert "detector_toml" not in attributes("d.h5")
    assert "mass = 0.5 " in attributes("d.h5")["configuration"]
    assert "min_pt = 0.7 " in attributes("d.h5")["configuration"]
    takes_pair(program, "events.h5", "a.h5")


@pytest.mark.parametrize("kind", ["", "--digits"])
def test_refit_keeps_maps_whose_files_are_gone(program, kind):
    program(f"simulate -o maps.h5 {BARREL} {MAPS} {kind}")
    with h5py.File("maps.h5", "r+") as file:
        file.attrs["time_offset"] = 0.5
    shutil.copy("maps.h5", "events.h5")
    remove("events.h5", "field", "pad_gain", "distortion", "time_offset")
    flags = "--field-map maps.h5 --calibration maps.h5"
    program(f"reconstruct events.h5 -o a.h5 {flags}")
    program(f"refit events.h5 a.h5 -o expected.h5 {flags}")
    program(f"refit events.h5 expected.h5 -o twice.h5 {flags}")
    program("refit events.h5 a.h5 -o uniform.h5 --bz 0.5 --calibration maps.h5")
    Path("maps.h5").unlink()
    program("refit events.h5 a.h5 -o b.h5")
    program("refit events.h5 b.h5 -o c.h5")
    program("refit events.h5 a.h5 -o d.h5 --bz 0.5")
    assert program.same("b.h5", "expected.h5")
    assert program.same("c.h5", "twice.h5")
    assert program.same("d.h5", "uniform.h5")
    assert not program.same("d.h5", "b.h5", "tracks")


def test_the_maps_of_the_events_are_used_and_not_copied(program):
    program(f"simulate -o events.h5 {BARREL} {MAPS}")
    program("reconstruct events.h5 -o a.h5")
    program("reconstruct events.h5 -o uniform.h5 --bz 0.5")
    assert Path("a.h5").stat().st_size < Path("events.h5").stat().st_size / 5
    program("refit events.h5 a.h5 -o b.h5")
    program("refit events.h5 a.h5 -o c.h5 --field-map events.h5 --calibration events.h5")
    assert program.same("b.h5", "c.h5", "tracks")
    program("refit events.h5 uniform.h5 -o b.h5")
    program("refit events.h5 uniform.h5 -o c.h5 --bz 0.5")
    assert program.same("b.h5", "c.h5", "tracks")

    change("events.h5", "field/br", lambda br: 0 * br)
    remove("events.h5", "distortion")
    program.refuses("refit events.h5 a.h5 -o b.h5", "a.h5", "events.h5", "--field-map")
    program.refuses("refit events.h5 a.h5 -o b.h5 --bz 0.5", "a.h5", "--calibration")
    program("refit events.h5 a.h5 -o b.h5 --bz 0.5 --calibration events.h5")


def test_tracks_without_records_are_refitted_as_far_as_they_tell(program):
    program(f"simulate -o events.h5 {BARREL} {MAPS}")
    with h5py.File("late.h5", "w") as file:
        file.attrs["time_offset"] = 0.5
    for name, flags in (("a", ""), ("b", "--bz 0.4"), ("c", "--calibration late.h5")):
        program(f"reconstruct events.h5 -o {name}.h5 {flags}")
    program("refit events.h5 a.h5 -o expected.h5")
    for name in "abc":
        as_first_release(f"{name}.h5")
    program("refit events.h5 a.h5 -o again.h5")
    assert program.same("again.h5", "expected.h5")
    takes_pair(program, "events.h5", "a.h5")
    program.refuses("refit events.h5 b.h5 -o again.h5", "0.4 T", "--field-map")
    program.refuses("refit events.h5 c.h5 -o again.h5", "--calibration")
    remove("events.h5", "field")
    assert "taken as uniform" in program("refit events.h5 b.h5 -o again.h5").stderr
    assert attributes("again.h5")["bz"] == 0.4


def test_a_part_of_a_job_array_goes_only_with_its_own_input(program):
    for seed, name in enumerate("ab"):
        program(f"simulate -o {name}.h5 {PIXELS} --seed {seed}")
    program("reconstruct a.h5 b.h5 -o part.h5 --events 5:7")
    program("reconstruct a.h5 b.h5 -o both.h5 --events 2:6")
    program("refit b.h5 part.h5 -o again.h5")
    for tracks in ("part.h5", "again.h5"):
        takes_pair(program, "b.h5", tracks, " --event 2")
        refuses_pair(program, "a.h5", tracks, " --event 2")
    refuses_pair(program, "a.h5", "both.h5")
    as_first_release("both.h5")
    assert "cannot be checked" in program("display b.h5 both.h5 -o out.html --event 3").stderr


@pytest.mark.parametrize("table", ["tpc_clusters", "its_hits", "trd_tracklets"])
def test_two_rows_that_changed_places_are_noticed(program, table):
    program(f"simulate -o events.h5 {BARREL}")
    program("reconstruct events.h5 -o tracks.h5")
    for name in set(program.read("events.h5", table)) - {"offsets"}:
        change("events.h5", f"{table}/{name}", lambda old: np.r_[old[1::-1], old[2:]])
    refuses_pair(program, "events.h5", "tracks.h5")
    program.refuses("evaluate events.h5 tracks.h5", f"/{table} of its event 0")


def test_the_checksums_are_those_of_the_manual_for_any_type_and_batch(program):
    program(f"simulate -o events.h5 {PIXELS}")
    change("events.h5", "hits/z", lambda z: np.r_[np.float32([np.nan, -0.0]), z[2:]])
    hits = program.read("events.h5", "hits")
    with h5py.File("blind.h5", "w") as file:
        file.attrs.update(attributes("events.h5"))
        for name in ("offsets", "x", "y", "z"):
            file[f"hits/{name}"] = hits[name].astype(">f8")
    Path("small.toml").write_text("batch_hits = 1000")
    program("reconstruct blind.h5 -o tracks.h5 --policies small.toml")
    takes_pair(program, "events.h5", "tracks.h5")

    x, y, z = ((np.nan_to_num(hits[name]) + np.float32(0)).view("u4") for name in "xyz")
    words = np.split(x + (y << 11 | y >> 21) + (z << 22 | z >> 10), hits["offsets"][1:-1].tolist())
    expected = [crc32(event.tobytes(), len(event)) for event in words]
    assert list(program.read("tracks.h5")["events/hit_checksum"]) == expected


def test_the_tracks_of_a_packed_copy_go_with_what_has_their_clusters(program):
    for seed, name in enumerate(("events", "other")):
        program(f"simulate -o {name}.h5 {BARREL} --seed {seed}")
        program(f"compress {name}.h5 -o {name}-packed.h5 --drop-loopers")
    program("decompress events-packed.h5 -o unpacked.h5")
    program("reconstruct events-packed.h5 -o tracks.h5")
    program("reconstruct unpacked.h5 -o sorted.h5")
    refuses_pair(program, "events.h5", "sorted.h5")
    refuses_pair(program, "other.h5", "tracks.h5")
    program.refuses("refit other-packed.h5 tracks.h5 -o out.h5", "other-packed.h5", "tracks.h5")
    program.refuses("refit events.h5 tracks.h5 -o out.h5", "events.h5", "another order")
    program("display events.h5 tracks.h5 -o out.html")
    program("refit events-packed.h5 tracks.h5 -o a.h5")
    program("refit unpacked.h5 tracks.h5 -o b.h5")
    assert program.same("a.h5", "b.h5")
    assert program.figures("events.h5", "a.h5")["primary"]["efficiency"] > 0.95


def test_the_tracks_of_raw_data_go_with_its_digits_and_its_pages(program):
    for seed, name in enumerate(("own", "other")):
        program(f"simulate -o {name}-digits.h5 --digits --dn-deta 20 --events 2 --seed {seed}")
        program(f"encode {name}-digits.h5 -o {name}-pages.h5 --format dense")
    for source, other_form in (("digits", "pages"), ("pages", "digits")):
        program(f"reconstruct own-{source}.h5 -o tracks.h5")
        takes_pair(program, f"own-{other_form}.h5", "tracks.h5")
        refuses_pair(program, f"other-{source}.h5", "tracks.h5")
    remove("own-pages.h5", "tpc_true_clusters")
    program("reconstruct own-digits.h5 -o tracks.h5")
    program("refit own-pages.h5 tracks.h5 -o again.h5")
    program("reconstruct tracks.h5 -o later.h5")
    refuses_pair(program, "own-digits.h5", "later.h5")


def test_marks_and_negative_ids_go_through_every_step(program):
    program("simulate -o 0.h5 --digits --dn-deta 20 --events 3")
    change("0.h5", "events/status", [0, 1, 0])
    change("0.h5", "events/id", [-1, -(2**62) - 1, 7])
    steps = [
        ("encode 0.h5 --format row12", 0),
        ("decode 1.h5", 0),
        ("reconstruct 2.h5 --set stop_after=clusters", 3),
        ("compress 3.h5", 0),
        ("decompress 4.h5", 0),
        ("reconstruct 5.h5", 3),
        ("refit 5.h5 6.h5", 3),
    ]
    for number, (line, status) in enumerate(steps, 1):
        done = program(f"{line} -o {number}.h5", status=status)
        assert "event 1 failed in an earlier step" in done.stderr
        found = program.read(f"{number}.h5", "events")
        assert found["status"].tolist() == [0, 1, 0]
        assert found["id"].tolist() == [-1, -(2**62) - 1, 7]
    assert (np.diff(program.read("7.h5")["tracks/offsets"]) > 0).tolist() == [True, False, True]
    assert "marked as failed" in program("display 5.h5 -o out.html --event 1").stderr


def test_an_event_that_failed_is_no_inefficiency(program):
    program("simulate -o events.h5 --dn-deta 20 --events 2")
    program("reconstruct events.h5 -o one.h5 --events 1:")
    program("reconstruct events.h5 -o all.h5")
    shutil.copy("events.h5", "marked.h5")
    change("marked.h5", "events/status", [1, 0])
    program("reconstruct marked.h5 -o tracks.h5", status=3)
    expected = program.figures("events.h5", "one.h5") | {"failed_events": 1}
    assert program.figures("events.h5", "tracks.h5") == expected
    assert program.figures("marked.h5", "all.h5") == expected
    program("refit events.h5 tracks.h5 -o again.h5", status=3)
    for line in ("evaluate {} --html out.html", "display {} -o out.html"):
        assert "marked as failed" in program(line.format("events.h5 again.h5")).stderr
        assert "marked as failed" in Path("out.html").read_text()


def test_ids_of_several_inputs_keep_their_values(program):
    program(f"simulate -o plain.h5 {PIXELS}")
    for name, ids in (("low", np.array([-4.0, -3, 0, 1])), ("high", np.full(4, 2**64 - 2, "u8"))):
        shutil.copy("plain.h5", f"{name}.h5")
        change(f"{name}.h5", "events/id", ids)
        program(f"reconstruct plain.h5 {name}.h5 -o tracks.h5")
        assert program.read("tracks.h5")["events/id"].tolist() == [0, 1, 2, 3, *ids.tolist()]
    program.refuses("reconstruct low.h5 high.h5 -o tracks.h5", "high.h5", "negative ids")
    change("low.h5", "events/id", [0, 0.5, 1, 1.5])
    program.refuses("reconstruct low.h5 -o tracks.h5", "/events/id of event 1 is 0.5")


@pytest.mark.parametrize("how", ["link", "virtual", "storage"])
def test_no_command_overwrites_where_an_input_keeps_its_data(program, how):
    Path("data").mkdir()
    program("simulate -o data/events.h5 --events 1")
    program("reconstruct data/events.h5 -o tracks.h5")
    shutil.copy("data/events.h5", "data/store")
    with h5py.File("data/events.h5", "r+") as file, h5py.File("data/middle.h5", "w") as middle:
        pad = file.pop("tpc_clusters/pad")[...]
        file["tpc_clusters/pad"] = h5py.ExternalLink("middle.h5", "pad")
        if how == "link":
            middle["pad"] = h5py.ExternalLink("store", "tpc_clusters/pad")
        elif how == "virtual":
            layout = h5py.VirtualLayout(pad.shape, pad.dtype)
            layout[:] = h5py.VirtualSource("store", "tpc_clusters/pad", pad.shape)
            middle.create_virtual_dataset("pad", layout)
        else:
            middle.create_dataset("pad", data=pad, external="data/store")
    kept = Path("data/store").read_bytes()
    for line in (
        "reconstruct data/events.h5 -o",
        "reconstruct data/events.h5 -o out.h5 --report",
        "refit data/events.h5 tracks.h5 -o",
        "compress data/events.h5 -o",
        "evaluate data/events.h5 tracks.h5 --html",
        "display data/events.h5 -o",
        "tune data/events.h5 -o",
        "tune --calibration data/events.h5 -o",
        "simulate --field-map data/events.h5 -o",
    ):
        program.refuses(f"{line} data/store", "would destroy data/store", "data/events.h5")
    assert Path("data/store").read_bytes() == kept
    Path("store").touch()
    program("reconstruct data/events.h5 -o store")
    assert program.same("store", "tracks.h5")


def test_two_outputs_cannot_be_one_file(program):
    program("simulate -o events.h5 --events 1")
    Path("here").symlink_to(".")
    Path("link").symlink_to("t.h5")
    for report in ("./t.h5", "here/t.h5", "link", Path("t.h5").resolve(), "t.h5.partial"):
        line = ["reconstruct", "events.h5", "-o", "t.h5", "--resume", "--report", report]
        program.refuses(line, "would destroy", "t.h5")
    Path("t.h5.partial").touch()
    program.refuses("reconstruct events.h5 -o t.h5 --resume --config t.h5.partial", "would destroy")
    assert [path.name for path in Path().glob("t.h5*")] == ["t.h5.partial"]


def test_a_job_takes_more_inputs_than_it_may_have_open(program):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    program("simulate -o 0.h5 --detector cms-pixel --pileup 1 --events 1")
    names = [shutil.copy("0.h5", f"{number}.h5") for number in range(1, 101)]
    program(["reconstruct", *names, "-o", "tracks.h5"], preexec_fn=limit)
    assert program.read("tracks.h5")["events/source_file"].tolist() == list(range(100))


@pytest.mark.parametrize("how", ["changed", "removed"])
def test_an_input_that_changes_after_it_was_checked_is_refused(program, how):
    program(f"simulate -o a.h5 {PIXELS}")
    for name in "bc":
        shutil.copy("a.h5", f"{name}.h5")
    # The job reads its detector once for each input. It waits at this pipe for that of the last.
    os.mkfifo("pipe.toml")
    line = program.command("reconstruct a.h5 b.h5 c.h5 -o tracks.h5 --detector pipe.toml")
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as job:
        for name in "abc":
            with Path("pipe.toml").open("w") as pipe:
                # The next reading gets a new pipe.
                Path("pipe.toml").unlink()
                os.mkfifo("pipe.toml")
                if name == "c" and how == "changed":
                    change("b.h5", "hits/x", lambda x: -x)
                elif name == "c":
                    Path("b.h5").unlink()
                pipe.write('base = "cms-pixel"\n')
        assert "b.h5: was changed or removed" in job.communicate(timeout=60)[1]
    assert job.returncode == 2
    assert not Path("tracks.h5").exists()
