"""Inputs whose rows are not there, that change during a job, or that have a flipped bit."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

TPC = "simulate -o events.h5 --events 3 --dn-deta 10"
RELEASED = Path(__file__).parents[1] / "data/packed-v1-lossless.h5"


def store(path, values, name="v", **how):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=values, **how)


def half_written(file, name, values, **how):
    half = len(values) // 2
    chunks = (max(half // 3, 1), *values.shape[1:])
    file.create_dataset(name, values.shape, values.dtype, chunks=chunks, **how)[:half] = values[
        :half
    ]


def virtual(file, name, values, *sources):
    """Each source is a file's name and the rows that its data set `v` gives."""
    layout = h5py.VirtualLayout(values.shape, values.dtype)
    for path, rows in sources:
        layout[rows] = h5py.VirtualSource(path, "v", values[rows].shape)
    file.create_virtual_dataset(name, layout)


def one_source(make):
    def change(file, name, values):
        with h5py.File("source.h5", "w") as source:
            make(source, "v", values)
        virtual(file, name, values, ("source.h5", np.s_[:]))

    return change


def with_gap(file, name, values):
    store("source.h5", values[1:])
    virtual(file, name, values, ("source.h5", np.s_[1:]))


def external(size):
    def change(file, name, values):
        file.create_dataset(name, values.shape, values.dtype, external=[("raw", 0, values.nbytes)])
        if size is not None:
            Path("raw").write_bytes(values.tobytes()[:size])

    return change


def link_to(link):
    return lambda file, name, _: file.__setitem__(name, link)


def series(file, name, values, present):
    """A virtual data set that takes its rows in turn from two sources that can grow."""
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    endless = (h5py.h5s.UNLIMITED,)
    for turn in (0, 1):
        store(f"turn{turn}.h5", values[turn::2][: present[turn]], maxshape=(None,))
        space, taken = (h5py.h5s.create_simple((0,), endless) for _ in range(2))
        space.select_hyperslab((turn,), endless, (2,), (1,))
        taken.select_hyperslab((0,), (1,), (1,), endless)
        layout.set_virtual(space, f"turn{turn}.h5".encode(), b"v", taken)
    kind = h5py.h5t.py_create(values.dtype)
    h5py.h5d.create(file.id, name.encode(), kind, space, dcpl=layout)


ABSENT = {
    "chunks": (half_written, "never written"),
    "gzip": (lambda f, n, v: half_written(f, n, v, compression="gzip"), "never written"),
    "contiguous": (lambda f, n, v: f.create_dataset(n, v.shape, v.dtype), "never written"),
    "no source": (lambda f, n, v: virtual(f, n, v, ("gone.h5", np.s_[:])), "gone.h5"),
    "empty source": (one_source(lambda *_: None), "source.h5 is missing"),
    "short source": (one_source(lambda f, n, v: f.create_dataset(n, data=v[:-1])), "has only"),
    "unwritten source": (one_source(half_written), "never written"),
    "source's source": (
        one_source(lambda f, n, v: virtual(f, n, v, ("gone.h5", np.s_[:]))),
        "gone",
    ),
    "circle": (one_source(lambda f, n, v: virtual(f, n, v, (".", np.s_[:]))), "circle"),
    "gap": (with_gap, "no source for"),
    "lagging source": (lambda f, n, v: series(f, n, v, (None, 1)), "has only"),
    "no external file": (external(None), "raw is missing"),
    "short external file": (external(-1), "raw has"),
    "soft link": (link_to(h5py.SoftLink("/gone")), "link to /gone"),
    "external link": (link_to(h5py.ExternalLink("gone.h5", "/v")), "in the file gone.h5"),
}


def spoil(path, name, change):
    shutil.copy(path, "bad.h5")
    with h5py.File("bad.h5", "r+") as file:
        values = file[name][...]
        del file[name]
        change(file, name, values)


@pytest.mark.parametrize("how", ABSENT)
def test_rows_that_are_not_there_are_refused(program, how):
    program(TPC)
    change, cause = ABSENT[how]
    spoil("events.h5", "/tpc_clusters/time", change)
    program.refuses("reconstruct bad.h5 -o out.h5", "bad.h5: /tpc_clusters/time", cause)
    for path in (*Path().glob("source.h5"), *Path().glob("turn*")):
        path.unlink()
    spoil("events.h5", "/particles/px", change)
    program.refuses("compress bad.h5 -o out.h5", "bad.h5: /particles/px", cause)
    assert not list(Path().glob("out.h5*"))


def test_every_command_refuses_unwritten_rows(program):
    program(TPC)
    program("simulate -o digits.h5 --events 1 --dn-deta 2 --digits")
    program("reconstruct events.h5 -o tracks.h5")
    program("compress events.h5 -o packed.h5")
    program("encode digits.h5 -o pages.h5 --format row10")
    with h5py.File("map.h5", "w") as file:
        file["field/r"], file["field/z"] = [0.0, 300.0], [-300.0, 300.0]
        file["field/br"], file["field/bz"] = np.zeros((2, 2)), np.full((2, 2), 0.5)
    for path, name, line in (
        ("events.h5", "/tpc_clusters/offsets", "display bad.h5 -o out"),
        ("events.h5", "/tpc_clusters/q_tot", "compress bad.h5 -o out"),
        ("events.h5", "/tpc_clusters/particle", "evaluate bad.h5 tracks.h5"),
        ("tracks.h5", "/tracks/state", "refit events.h5 bad.h5 -o out"),
        ("packed.h5", "/tpc_packed/offsets", "decompress bad.h5 -o out"),
        ("packed.h5", "/particles/pz", "decompress bad.h5 -o out"),
        ("digits.h5", "/tpc_digits/pad", "encode bad.h5 -o out --format link"),
        ("pages.h5", "/tpc_true_clusters/pad", "decode bad.h5 -o out"),
        ("map.h5", "/field/br", "reconstruct events.h5 -o out --field-map bad.h5"),
    ):
        spoil(path, name, half_written)
        program.refuses(line, f"bad.h5: {name} claims")


def test_an_optional_table_behind_a_dead_link_is_not_taken_for_absent(program):
    program(TPC)
    with h5py.File("events.h5", "r+") as file:
        file["field"] = h5py.ExternalLink("gone.h5", "/field")
    program.refuses(
        "reconstruct events.h5 -o out.h5", "/field is a link to /field in the file gone"
    )
    assert "gone.h5" in program("info events.h5").stdout


def numbered_sources(file, name, values):
    """One source for each row, by a pattern of names."""
    for block, value in enumerate(values):
        store(f"data/block{block}.h5", [value])
    layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    space = h5py.h5s.create_simple((0,), (h5py.h5s.UNLIMITED,))
    space.select_hyperslab((0,), (h5py.h5s.UNLIMITED,), (1,), (1,))
    layout.set_virtual(space, b"block%b.h5", b"v", h5py.h5s.create_simple((1,)))
    h5py.h5d.create(file.id, name.encode(), h5py.h5t.py_create(values.dtype), space, dcpl=layout)


def test_values_in_other_files_are_read_and_copied(program):
    program(TPC)
    program("reconstruct events.h5 -o expected.h5")
    values = program.read("events.h5")
    Path("data").mkdir()
    shutil.copy("events.h5", "data/spread.h5")
    with h5py.File("data/spread.h5", "r+") as file:

        def take(name):
            del file[name]
            return file, name, values[name]

        for name in ("tpc_clusters/pad", "particles/px"):
            parts = [(f"{name[-2:]}{i}.h5", np.s_[i::2]) for i in (0, 1)]
            for path, rows in parts:
                store(f"data/{path}", values[name][rows], compression="gzip")
            virtual(*take(name), *parts)
        # A source may have unwritten rows that nothing is taken from.
        time = take("tpc_clusters/time")[2]
        with h5py.File("data/roomy.h5", "w") as roomy:
            half_written(roomy, "v", np.tile(time, 2))
            layout = h5py.VirtualLayout(time.shape, time.dtype)
            layout[:] = h5py.VirtualSource("roomy.h5", "v", (2 * len(time),))[: len(time)]
        file.create_virtual_dataset("tpc_clusters/time", layout)
        series(*take("tpc_clusters/row"), (None, None))
        numbered_sources(*take("tpc_clusters/offsets"))
        external(10**9)(*take("particles/py"))
        store("data/linked.h5", take("particles/pz")[2])
        file["particles/pz"] = h5py.ExternalLink("linked.h5", "/v")
    program("reconstruct data/spread.h5 -o tracks.h5")
    assert program.same("tracks.h5", "expected.h5")
    program("compress data/spread.h5 -o packed.h5")
    shutil.rmtree("data")
    Path("raw").unlink()
    assert program.same("packed.h5", "events.h5", "particles")


def test_more_sources_than_descriptors_give_no_zeros(program):
    program(TPC)

    def scatter(file, name, values):
        ends = np.linspace(0, len(values), 81).astype(int)
        parts = [(f"part{i}.h5", np.s_[ends[i] : ends[i + 1]]) for i in range(80)]
        for path, rows in parts:
            store(path, values[rows])
        virtual(file, name, values, *parts)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    spoil("events.h5", "/tpc_clusters/time", scatter)
    done = program("compress bad.h5 -o out.h5", status=2, preexec_fn=limit)
    assert "Too many open files" in done.stderr


def zero_the_end(path):
    with open(path, "r+b") as file:
        file.seek(-2000, os.SEEK_END)
        file.write(bytes(2000))


@pytest.mark.parametrize("change", [lambda path: os.truncate(path, 9000), zero_the_end])
@pytest.mark.parametrize("changed", ["bad.h5", "source.h5"])
def test_an_input_that_changes_during_the_job_is_refused(program, changed, change):
    program("simulate -o events.h5 --events 3 --dn-deta 30")
    spoil(
        "events.h5", "/tpc_clusters/time", one_source(lambda f, n, v: f.create_dataset(n, data=v))
    )
    os.utime(changed, (0, 0))
    # The job has opened its input when it comes to wait for the detector in this pipe.
    os.mkfifo("detector.toml")
    line = program.command("compress bad.h5 -o out.h5 --detector detector.toml")
    process = subprocess.Popen(line, stderr=subprocess.PIPE, text=True)
    with open("detector.toml", "w") as pipe:
        change(changed)
        pipe.write('base = "alice-tpc"\n')
    assert "was changed" in process.communicate()[1]
    assert process.returncode == 2
    assert not list(Path().glob("out.h5*"))


def flip(whole, place, bit):
    Path("bad.h5").write_bytes(
        whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :]
    )


def outcome(program):
    done = subprocess.run(program.command("decompress bad.h5 -o out.h5"), capture_output=True)
    assert not list(Path().glob("*.tmp"))
    if done.returncode == 0 and program.same("out.h5", "right.h5", "tpc_clusters"):
        return "right"
    return "refused" if done.returncode == 2 and b"bad.h5" in done.stderr else done


def test_a_flipped_bit_in_any_part_of_the_structure_does_no_harm(program, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # HDF5 leaks what it fails to decode.
    program("simulate -o events.h5 --events 2 --dn-deta 3")
    program("compress events.h5 -o packed.h5")
    program("decompress packed.h5 -o right.h5")
    whole = Path("packed.h5").read_bytes()
    for mark in (b"\x89HDF", b"OHDR", b"EAHD", b"EAIB", b"FRHP", b"FHDB", b"BTHD", b"BTLF"):
        for place in (whole.index(mark), whole.rindex(mark)):
            flip(whole, place + 14, 3)
            assert outcome(program) in ("right", "refused"), mark


@pytest.mark.parametrize(("place", "bit"), [(9, 5), (16, 1), (24, 4), (25, 4), (27, 0), (31, 7)])
def test_a_flipped_bit_in_the_heap_of_texts_is_refused(program, place, bit):
    program("simulate -o events.h5 --events 1 --dn-deta 3")
    program("compress events.h5 -o packed.h5")
    whole = Path("packed.h5").read_bytes()
    flip(whole, whole.index(b"GCOL") + place, bit)
    program.refuses("decompress bad.h5 -o out.h5", "bad.h5: the attribute", "damaged")


def test_a_file_without_checksums_that_crashes_hdf5_is_refused(program, monkeypatch):
    # The crash is HDF5's, so a sanitizer is to leave it to the program.
    monkeypatch.setenv("ASAN_OPTIONS", "handle_segv=0:detect_leaks=0")
    monkeypatch.setenv("UBSAN_OPTIONS", "handle_segv=0")
    with h5py.File("bad.h5", "w", libver="earliest") as file, h5py.File(RELEASED) as released:
        file.attrs.update(released.attrs)
        for name, column in released["tpc_packed"].items():
            file[f"tpc_packed/{name}"] = column[...]
        file.create_dataset("more", data=np.arange(100), chunks=(1,))
    # The root of the index of chunks is made its own first child.
    whole = bytearray(Path("bad.h5").read_bytes())
    root = whole.index(b"TREE\x01\x01")
    whole[root + 48 : root + 56] = root.to_bytes(8, "little")
    Path("bad.h5").write_bytes(whole)
    program.refuses("decompress bad.h5 -o out.h5", "bad.h5: ")
    assert not list(Path().glob("out.h5*"))


def test_a_layout_of_a_newer_hdf5_is_named(program):
    program(TPC)
    with h5py.File("events.h5") as source, h5py.File("new.h5", "w", libver="earliest") as file:
        file.attrs.update(source.attrs)
        for name, column in source["tpc_clusters"].items():
            file[f"tpc_clusters/{name}"] = column[...]
        place = file["tpc_clusters/pad"].id.get_offset().to_bytes(8, "little")
    # A layout message is its version, 1 for contiguous, and the place of the values.
    data = Path("new.h5").read_bytes()
    assert data.count(b"\3\1" + place) == 1
    Path("new.h5").write_bytes(data.replace(b"\3\1" + place, b"\77\1" + place))
    program.refuses("reconstruct new.h5 -o t.h5", "/tpc_clusters/pad is too new", "libver")
