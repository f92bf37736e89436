"""Event files as other programs write them, and broken ones."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

KINDS = {
    "tpc_clusters": "--events 3",
    "hits": "--events 3 --detector cms-pixel --pileup 10",
}


def rewrite(table, convert=lambda column: column, attribute=lambda value: value, **storage):
    with h5py.File("clean.h5") as source, h5py.File("other.h5", "w") as file:
        for name, value in source.attrs.items():
            file.attrs[name] = attribute(value)
        for name, column in source[table].items():
            file.create_dataset(f"{table}/{name}", data=convert(column[...]), **storage)
        file[f"{table}/remarks"] = ["a", "b"]
        file["more/values"] = np.eye(3)


def widen(column):
    return column.astype("f8" if column.dtype.kind == "f" else "i8")


def fortran_text(value):
    return np.bytes_(value.ljust(40)) if isinstance(value, str) else value


STYLES = {
    "wide": {"convert": widen},
    "all doubles": {"convert": lambda column: column.astype("f8")},
    "big-endian": {"convert": lambda column: column.astype(column.dtype.newbyteorder(">"))},
    "big-endian doubles": {"convert": lambda column: column.astype(">f8")},
    "compressed": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "n by 1": {"convert": lambda column: column[:, None]},
    "1 by n": {"convert": lambda column: column[None, :]},
    "padded strings": {"attribute": fortran_text},
    "arrays of one": {"attribute": lambda value: np.array([fortran_text(value)])},
}


@pytest.mark.parametrize("table", KINDS)
def test_every_style_gives_the_same_tracks(program, table):
    program(f"simulate -o clean.h5 {KINDS[table]}")
    program("reconstruct clean.h5 -o expected.h5")
    for name, style in STYLES.items():
        rewrite(table, **style)
        program("reconstruct other.h5 -o tracks.h5 --strict")
        assert program.same("tracks.h5", "expected.h5"), name


def narrow(column):
    return column.astype("u1") if column.dtype == "u2" else column


# Columns that are long enough for other threads than that of HDF5 to read them.
LONG_STYLES = {
    "in one piece": {},
    "narrow": {"convert": narrow},
    "chunks": {"chunks": True, "convert": widen},
    "gzip": {"compression": "gzip"},
    "shuffle": {"shuffle": True},
    "both": {"compression": "gzip", "shuffle": True, "convert": narrow},
    "both, wide": {"compression": "gzip", "shuffle": True, "convert": widen},
}


def test_long_columns_give_the_same_tracks_however_they_are_stored(program):
    program("simulate -o clean.h5 --events 3 --dn-deta 20")
    program("reconstruct clean.h5 -o expected.h5 --events 1:")
    for name, style in LONG_STYLES.items():
        rewrite("tpc_clusters", **style)
        program("reconstruct other.h5 -o tracks.h5 --events 1: --threads 3 --strict")
        assert program.same("tracks.h5", "expected.h5"), name

    whole = Path("other.h5").read_bytes()
    Path("later.h5").write_bytes(bytes(512) + whole)  # A block of the user's.
    program("reconstruct later.h5 -o tracks.h5 --events 1:")
    assert program.same("tracks.h5", "expected.h5")

    # Only the job itself reads the charges, not the checks before it.
    with h5py.File("other.h5") as file:
        place = file["tpc_clusters/q_tot"].id.get_chunk_info(1).byte_offset + 100
    Path("other.h5").write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
    program.refuses("reconstruct other.h5 -o tracks.h5", "other.h5", "q_tot", "chunk", "damaged")


def test_one_event_needs_no_offsets(program):
    program("simulate -o clean.h5 --events 1")
    program("reconstruct clean.h5 -o expected.h5")
    with h5py.File("clean.h5", "r+") as file:
        del file["tpc_clusters/offsets"]
    program("reconstruct clean.h5 -o tracks.h5")
    assert program.same("tracks.h5", "expected.h5")


def as_records(file, table, events=None, dropped=()):
    """Makes a table one compound data set, with the field `event` if `events` are given."""
    columns = {name: column[...] for name, column in file[table].items()}
    offsets = columns.pop("offsets")
    event = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets).astype(int))
    if events is not None:
        columns["event"] = np.array(events)[event]
    records = np.zeros(len(event), [(name, c.dtype, c.shape[1:]) for name, c in columns.items()])
    for name, column in columns.items():
        records[name] = column
    del file[table]
    file[table] = records[~np.isin(event, dropped)]
    return offsets


@pytest.mark.parametrize("table", KINDS)
def test_a_compound_table_gives_the_same_tracks(program, table):
    program(f"simulate -o clean.h5 {KINDS[table]}")
    program("reconstruct clean.h5 -o expected.h5")
    for how in ("beside", "attribute", "field"):
        shutil.copy("clean.h5", "other.h5")
        with h5py.File("other.h5", "r+") as file:
            offsets = as_records(file, table, [70, 50, 60] if how == "field" else None)
            if how == "beside":
                file[f"{table}_offsets"] = offsets
            elif how == "attribute":
                file[table].attrs["offsets"] = offsets
        program("reconstruct other.h5 -o tracks.h5 --strict")
        assert program.same("tracks.h5", "expected.h5", "tracks"), how
    assert list(program.read("tracks.h5")["events/id"]) == [70, 50, 60]


def test_every_table_may_be_compound(program):
    program("simulate -o events.h5 --events 3 --detector alice-barrel --dn-deta 10")
    with h5py.File("events.h5", "r+") as file:
        for table in ("tpc_clusters", "particles", "trd_tracklets"):
            as_records(file, table, [7, 8, 9])
        as_records(file, "its_hits", [7, 8, 9], dropped=[1])
    program("reconstruct events.h5 -o tracks.h5")
    found = program.read("tracks.h5")
    its_hits = np.diff(found["tracks/its_offsets"][found["tracks/offsets"]])
    assert list(its_hits > 0) == [True, False, True]
    assert program.figures("events.h5", "tracks.h5")["primary"]["efficiency"] > 0.9
    program("compress events.h5 -o packed.h5")
    program("reconstruct packed.h5 -o again.h5")
    again = program.read("again.h5")
    assert list(again["events/id"]) == [7, 8, 9]
    assert list(np.diff(again["tracks/its_offsets"][again["tracks/offsets"]])) == list(its_hits)

    program("simulate -o digits.h5 --events 2 --dn-deta 2 --digits")
    program("encode digits.h5 -o pages.h5 --format row10")
    program("decode pages.h5 -o expected.h5")
    with h5py.File("pages.h5", "r+") as file:
        as_records(file, "tpc_pages", [0, 1])
    program("decode pages.h5 -o decoded.h5")
    assert program.same("decoded.h5", "expected.h5", "tpc_digits")


def test_other_tables_and_large_attributes_are_copied_as_they_are(program):
    program("simulate -o clean.h5 --events 1 --dn-deta 5")
    toml = 'base = "alice-tpc"\n' + "# a remark\n" * 10_000
    libver = ("v110", "v110")
    with h5py.File("clean.h5") as source, h5py.File("large.h5", "w", libver=libver) as file:
        file.attrs.update(source.attrs)
        source.copy("tpc_clusters", file)
        file.attrs["detector_toml"], file.attrs["weights"] = np.bytes_(toml), np.arange(20_000.0)
        file.attrs["names"], file.attrs["nothing"] = ["a", "", "bc"], h5py.Empty("f4")
        more = file.create_group("more")
        more["texts"], more["number"], more["type"] = ["a", "bc"], 1.5, np.dtype("i2")
        more["records"] = np.array([(1, "a")], [("n", "i4"), ("s", h5py.string_dtype())])
        more["none"], more["void"] = np.zeros((0, 3)), h5py.Empty("f4")
        cube = np.arange(6000).reshape(10, 20, 30) % 7
        more.create_dataset("gzip", data=cube, chunks=(3, 7, 30), compression="gzip", shuffle=True)
        more.create_dataset("lzf", data=cube, chunks=cube.shape, compression="lzf")
        more.create_dataset("_i_table/index", (100,), "i4", chunks=(10,))[20:30] = 1  # Of pandas.
        more["gzip"].attrs["unit"] = "cm"
        more["again"], more["soft"] = more, h5py.SoftLink("/more/gzip")
    program("compress large.h5 -o packed.h5")
    program("decompress packed.h5 -o back.h5")
    program("reconstruct back.h5 -o tracks.h5")
    assert program.same("large.h5", "back.h5", "more")
    with h5py.File("back.h5") as back, h5py.File("tracks.h5") as tracks:
        assert back["more/again/soft"].attrs["unit"] == "cm"
        assert tracks.attrs["detector_toml"] == toml
        assert tracks.attrs["weights"][-1] == 19_999
        assert list(tracks.attrs["names"]) == ["a", "", "bc"]


def replace(name, values):
    def change(file):
        old = file[name][...]
        del file[name]
        file[name] = values(old)

    return change


def claim(*names):
    def change(file):
        for name in names:
            del file[f"hits/{name}"]
            file.create_dataset(f"hits/{name}", (10**12,), "f4", chunks=(1024,))

    return change


def unknown_filter(file):
    """As lzf or blosc, but no plugin of the test's machine can have this number."""
    rows = file.pop("hits/z").shape
    how = {"chunks": rows, "compression": 400, "allow_unknown_filter": True}
    file.create_dataset("hits/z", rows, "f4", **how).id.write_direct_chunk((0,), b"packed")


def data_frame(name):
    """What DataFrame.to_hdf leaves, as far as it matters."""

    def change(file):
        del file["hits"]
        file[f"{name}/table"] = np.zeros(3, [("index", "i8"), ("values_block_0", "f4", (3,))])
        file[name].attrs["pandas_type"] = np.bytes_("frame_table")

    return change


def doubtful_field(file):
    del file["hits"]
    file["hits"] = np.zeros(3, [(name, "f4") for name in ("x", "y", "z", "entry")])


FAULTS = {
    "(number 400), which this HDF5 lacks": unknown_filter,
    "/hits is a table in the format of pandas": data_frame("hits"),
    "/df is a table in the format of pandas": data_frame("df"),
    "sort it by its field event": lambda file: as_records(file, "hits", [1, 2, 1]),
    "has the field entry": doubtful_field,
    "/hits/y has": replace("hits/y", lambda y: y[:-1]),
    "falls": replace("hits/offsets", lambda o: o[[0, 2, 1, 3]]),
    "/hits/offsets falls": replace("hits/offsets", lambda o: np.array([0, -1, o[-1]], "i8")),
    "but there are": replace("hits/offsets", lambda o: o * 2),
    "does not hold numbers": replace("hits/z", lambda z: z.astype("S8")),
    "has the shape": replace("hits/z", lambda z: np.stack([z, z], axis=1)),
    "/hits/z is missing": lambda file: file.pop("hits/z"),
    "format_version is 2": lambda file: file.attrs.modify("format_version", 2),
    "bz is missing": lambda file: file.attrs.pop("bz"),
    "/hits/x claims 1000000000000 rows": claim("x", "y", "z", "layer"),
    "/hits/offsets claims": claim("offsets"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_broken_file_is_refused_with_the_cause(program, message):
    program(f"simulate -o events.h5 {KINDS['hits']}")
    program("reconstruct events.h5 -o tracks.h5")
    with h5py.File("events.h5", "r+") as file:
        FAULTS[message](file)
    program.refuses("reconstruct events.h5 -o out.h5", "events.h5: ", message)
    if message != "bz is missing":  # The tracks state their field.
        program.refuses("refit events.h5 tracks.h5 -o out.h5", message)
    assert not list(Path().glob("out.h5*"))


@pytest.mark.parametrize(
    "command",
    [
        "reconstruct {} -o out",
        "compress {} -o out",
        "decompress {} -o out",
        "decode {} -o out",
        "encode {} -o out --format link",
        "tune {} -o out",
        "display {} -o out",
        "refit events.h5 {} -o out",
        "evaluate events.h5 {}",
        "info {}",
    ],
)
def test_every_command_refuses_what_is_cut_short_or_not_hdf5(program, command):
    program("simulate -o events.h5 --events 1")
    Path("cut.h5").write_bytes(Path("events.h5").read_bytes()[:-3000])
    Path("text.h5").write_text("x,y,z\n")
    Path("empty.h5").touch()
    for name in ("cut.h5", "text.h5", "empty.h5"):
        program.refuses(command.format(name), f"{name}: is not a whole HDF5 file")


@pytest.mark.parametrize("detector", ["cms-pixel", "trackml-pixel", "alice-tpc-run1"])
def test_millimetres_are_recognised(program, detector):
    program(f"simulate -o events.h5 --events 3 --detector {detector}")
    with h5py.File("events.h5", "r+") as file:
        for name in "xyz":
            file[f"hits/{name}"][...] = 10 * file[f"hits/{name}"][...]
    program.refuses("reconstruct events.h5 -o tracks.h5", "millimetres")


@pytest.mark.parametrize(
    ("real", "given"),
    [
        ("cms-pixel", "trackml-pixel"),
        ("trackml-pixel", "cms-pixel"),
        ("cms-pixel", "alice-tpc"),
        ("alice-tpc-run1", "cms-pixel"),
        ("alice-tpc", Path(__file__).parents[2] / "examples/detectors/small-tpc.toml"),
    ],
)
def test_the_wrong_detector_is_recognised(program, real, given):
    program(f"simulate -o events.h5 --events 3 --detector {real}")
    line = ["reconstruct", "events.h5", "-o", "tracks.h5", "--detector", given]
    program.refuses(line, "wrong detector")


def test_one_event_outside_the_detector_does_not_refuse_a_file(program):
    program(f"simulate -o events.h5 {KINDS['hits']}")
    with h5py.File("events.h5", "r+") as file:
        size = file["hits/offsets"][1]
        file["hits/z"][:size] = 1e4
    assert "warning" in program("reconstruct events.h5 -o tracks.h5").stderr
    assert list(program.read("tracks.h5")["events/rejected_hits"]) == [size, 0, 0]


@pytest.mark.parametrize("how", ["f8", "f4", "origin"])
def test_a_frame_that_starts_late_is_as_good(program, how):
    program("simulate -o early.h5 --events 2 --frame 6 --dn-deta 100 --detector alice-barrel")
    shutil.copy("early.h5", "late.h5")
    with h5py.File("late.h5", "r+") as file:
        if how == "origin":
            file["events/time_origin"] = [10**6, 10**6]
        for table in ("tpc_clusters", "its_hits", "trd_tracklets") if how != "origin" else ():
            replace(f"{table}/time", lambda time: (time.astype("f8") + 1e6).astype(how))(file)
    figures, starts = [], []
    for name in ("early", "late"):
        program(f"reconstruct {name}.h5 -o tracks.h5")
        figures.append(program.figures(f"{name}.h5", "tracks.h5"))
        found = program.read("tracks.h5")
        origin = np.repeat(
            found["events/time_origin"], np.diff(found["tracks/offsets"]).astype(int)
        )
        starts.append(np.median(origin + found["tracks/t0"]))
    early, late = figures
    assert late["primary"]["efficiency"] == pytest.approx(early["primary"]["efficiency"], abs=0.002)
    assert starts[1] - starts[0] == pytest.approx(1e6, abs=2)
    if how != "f4":
        assert late["its"]["efficiency"] == pytest.approx(early["its"]["efficiency"], abs=0.01)
    if how == "f8":
        program("refit late.h5 tracks.h5 -o again.h5")
        again = program.figures("late.h5", "again.h5")
        assert again["pt_resolution"] == pytest.approx(late["pt_resolution"], rel=0.1)
        program.refuses("compress late.h5 -o packed.h5", "time_origin")


def test_a_range_of_events_and_packed_clusters_are_scored_against_the_original(program):
    program("simulate -o events.h5 --events 8 --dn-deta 30")
    program("compress events.h5 -o packed.h5")
    for source in ("events.h5", "packed.h5"):
        program(f"reconstruct {source} -o tracks.h5 --events 3:6")
        assert program.figures("events.h5", "tracks.h5")["primary"]["efficiency"] > 0.97
    program("simulate -o few.h5 --events 4")
    program.refuses("evaluate few.h5 tracks.h5", "no range of the 4")


def test_an_output_with_the_name_of_another_format_gets_a_word(program):
    Path("points.csv").write_text("x,y,z\n2.9,0,0\n")
    for line in (
        "simulate --events 1 --dn-deta 2 --digits -o digits.root",
        "encode digits.root --format row10 -o pages.ROOT",
        "decode pages.ROOT -o digits.csv",
        "reconstruct digits.csv -o tracks.parquet",
        "compress tracks.parquet -o packed.npz",
        "decompress packed.npz -o clusters.txt",
        "refit tracks.parquet tracks.parquet -o again.json",
        "import points.csv --detector cms-pixel --bz 1 -o points.csv.gz",
    ):
        assert f"{line.split()[-1]} will be an HDF5 file" in program(line).stderr
    assert "HDF5" not in program("simulate --events 1 -o events.hdf5").stderr


def test_every_command_has_examples_in_its_help(program):
    listing = program("--help").stdout.split("Subcommands:")[1]
    names = [line.split()[0] for line in listing.splitlines() if line[2:3].strip()]
    assert len(names) == 14
    for name in names:
        assert f"sagitta {name}" in program([name, "--help"]).stdout.split("Example")[1]


def test_the_printed_defaults_are_a_file_of_settings(program):
    program("simulate -o events.h5 --events 1")
    Path("settings.toml").write_text(program("info --defaults").stdout)
    program("reconstruct events.h5 -o a.h5")
    program("reconstruct events.h5 -o b.h5 --config settings.toml")
    assert program.same("a.h5", "b.h5")
