"""From a detector that is known only roughly to its own file."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

PIXELS = """
kind = "silicon"
sigma_u = {u}
sigma_v = {v}
thickness = 0.003
layers = [
  {{ radius = 3, half_length = 40 }}, {{ radius = 5, half_length = 40 }},
  {{ radius = 8, half_length = 40 }}, {{ radius = 12, half_length = 40 }},
  {{ radius = 17, half_length = 40 }}, {{ radius = 23, half_length = 40 }},
  {{ z = 400, inner_radius = 1, outer_radius = 2 }},
]
"""
BEAM = "[beam]\nx = 0.4\ny = -0.3\nz = 2\nsigma_z = 3\nslope_x = 0.002\n"
CHAMBER = """
kind = "tpc"
sectors = 8
first_sector_deg = 0
half_length = 100.0
drift_per_bin = 0.4
rows = [{{ first = 30.0, pitch = 1.0, count = 40, pads = {pads}, pad_width = 0.4 }}]
{more}
"""


def pixels(name, factor=1, more=""):
    Path(name).write_text(PIXELS.format(u=0.002 * factor, v=0.003 * factor) + more)


def chamber(name, more=""):
    pads = [int(2 * (30 + row) * np.tan(np.pi / 8) / 0.4) - 2 for row in range(40)]
    Path(name).write_text(CHAMBER.format(pads=pads, more=more))


def values_of(done):
    return {value["key"]: value for value in json.loads(done.stdout)["values"]}


@pytest.fixture
def off_axis(program):
    """Events that state neither their beam, which is 5 mm off, nor their errors."""
    pixels("true.toml", more=BEAM)
    program("simulate -o e.h5 --detector true.toml --bz 2 --pileup 4 --events 30")
    with h5py.File("e.h5", "r+") as file:
        assert file.attrs["beam_x"] == 0.4
        for name in [name for name in file.attrs if name.startswith("beam_")]:
            del file.attrs[name]
        for name in {"sigma_u", "sigma_v"} & set(file["hits"]):
            del file["hits"][name]


@pytest.mark.usefixtures("off_axis")
@pytest.mark.parametrize("factor", [1 / 3, 3])
def test_it_finds_the_beam_and_the_errors_from_far_off(program, factor):
    pixels("rough.toml", factor)
    done = program("calibrate e.h5 -o new.toml --detector rough.toml --html page.html")
    new = pytest.importorskip("tomllib").loads(Path("new.toml").read_text())
    beam = new["beam"]
    assert beam["x"] == pytest.approx(0.4 + 0.002 * (beam["z"] - 2), abs=0.002)
    assert beam["y"] == pytest.approx(-0.3, abs=0.002)
    assert beam["slope_x"] == pytest.approx(0.002, abs=0.0003)
    assert (beam["z"], beam["sigma_z"]) == pytest.approx((2, 3), abs=0.8)
    assert new["layers"][2]["sigma_u"] == pytest.approx(0.002, rel=0.2)
    assert new["layers"][2]["sigma_v"] == pytest.approx(0.003, rel=0.2)
    assert "layers[2].sigma_u" in done.stdout
    assert "are on no track: layers[6]" in done.stdout
    assert "Median residual along u, before" in Path("page.html").read_text()

    program("reconstruct e.h5 -o t.h5 --detector new.toml")
    assert program.figures("e.h5", "t.h5")["primary"]["efficiency"] > 0.97


@pytest.mark.usefixtures("off_axis")
def test_a_right_detector_stays_and_the_threads_do_not_matter(program):
    values = values_of(program("calibrate e.h5 -o a.toml --align --json --threads 1"))
    measured = [value for value in values.values() if value["measured"]]
    assert len(measured) == 7 + 6 * 5
    for value in measured:
        assert abs(value["after"] - value["before"]) < 3.5 * value["uncertainty"], value
    assert not values["layers[6].shift[0]"]["measured"]
    program("calibrate e.h5 -o b.toml --align --threads 3")
    assert Path("a.toml").read_text() == Path("b.toml").read_text()


@pytest.mark.usefixtures("off_axis")
def test_a_beam_line_of_the_events_goes_before_that_of_the_detector(program):
    with h5py.File("e.h5", "r+") as file:
        file.attrs.update(beam_x=0.0, beam_y=0.0)
    assert "states another beam line" in program("calibrate e.h5 -o new.toml").stderr
    program("reconstruct e.h5 -o t.h5 --detector new.toml --events 0:1")
    with h5py.File("t.h5") as file:
        assert (file.attrs["beam_x"], file.attrs["beam_y"]) == (0, 0)


@pytest.mark.usefixtures("off_axis")
def test_a_failure_writes_nothing(program):
    Path("new.toml").write_text("old")
    program.refuses("calibrate e.h5 -o new.toml --events 0:1 --html p.html", "too few tracks")
    program.refuses("calibrate e.h5 -o new.toml --max-rounds 1", "does not converge")
    program.refuses("calibrate e.h5 -o e.h5", "would destroy")
    assert Path("new.toml").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["e.h5", "new.toml", "true.toml"]


@pytest.mark.parametrize(("factor", "kind"), [(1 / 3, ""), (3, "--points")])
def test_a_tpc_finds_its_errors_and_a_sector_that_is_off(program, factor, kind):
    chamber("true.toml", "sector_shifts = [{ sector = 2, shift = [0, 0.2, 0.2], turn_deg = 0.5 }]")
    program(f"simulate -o e.h5 --detector true.toml --bz 1 --dn-deta 40 --events 25 {kind}")
    chamber(
        "rough.toml",
        f"[resolution]\nfloor_y = {0.03 * factor}\nfloor_z = {0.04 * factor}\n"
        f"electrons_per_cm = {22 / factor**2}",
    )
    values = values_of(program("calibrate e.h5 -o new.toml --detector rough.toml --align --json"))
    after = {key: value["after"] for key, value in values.items()}
    for key, true in {"floor_y": 0.03, "floor_z": 0.04, "diffusion_y": 0.0209}.items():
        assert after[f"resolution.{key}"] == pytest.approx(true, rel=0.15)
    assert after["resolution.electrons_per_cm"] == pytest.approx(22, rel=0.25)
    for key, true in {"shift[1]": 0.2, "shift[2]": 0.2, "turn_deg": 0.5}.items():
        neighbours = (after[f"sectors[1].{key}"] + after[f"sectors[3].{key}"]) / 2
        assert after[f"sectors[2].{key}"] - neighbours == pytest.approx(true, rel=0.25)


def test_identify_needs_and_takes_the_calibrated_dedx(program):
    chamber("tpc.toml")
    program("simulate -o e.h5 --detector tpc.toml --bz 1 --dn-deta 40 --events 6 --digits")
    program.refuses("reconstruct e.h5 -o t.h5 --identify", "mip_dedx", "calibrate")
    program("calibrate e.h5 -o new.toml")
    program("reconstruct e.h5 -o t.h5 --identify --detector new.toml")
    masses = program.read("t.h5", "tracks")["mass"]
    assert np.mean(masses == np.float32(0.13957)) > 0.6
    assert np.sum(masses == np.float32(0.93827)) > 5
    program("reconstruct e.h5 -o t.h5 --detector new.toml")
    assert "mass" not in program.read("t.h5", "tracks")
