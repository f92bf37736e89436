"""sagitta import --propose-detector."""

import re
from pathlib import Path

import numpy as np
import pytest

PROPOSE = "import hits.txt --propose-detector found.toml --bz 2"
# In no usual order, with two disks in one plane and coarse outer layers.
DETECTOR = """kind = "silicon"
layers = [
  { radius = 30, half_length = 60, sigma_v = 0.1 },
  { radius = 3, half_length = 30 },
  { radius = 7, half_length = 30 },
  { radius = 12, half_length = 30 },
  { radius = 18, half_length = 30 },
  { radius = 42, half_length = 60, sigma_v = 0.1 },
  { z = 40, inner_radius = 4, outer_radius = 18 },
  { z = 70, inner_radius = 6, outer_radius = 18 },
  { z = 70, inner_radius = 24, outer_radius = 42, sigma_v = 0.1 },
  { z = -40, inner_radius = 4, outer_radius = 18 },
]"""


def layers_of(text):
    rows = re.findall(r"\{(.*)\}", text)
    return [{k: float(v) for k, v in re.findall(r"(\w+) = ([-.\d]+)", row)} for row in rows]


@pytest.fixture
def save(program):
    Path("true.toml").write_text(DETECTOR)
    program("simulate -o events.h5 --detector true.toml --bz 2 --events 4 --pileup 10")
    hits = program.read("events.h5", "hits")
    event = np.repeat(range(4), np.diff(hits["offsets"]).astype(int))

    def with_columns(**of_layer):
        more = [np.array(values)[hits["layer"]] for values in of_layer.values()]
        rows = np.column_stack([event, hits["x"], hits["y"], hits["z"], *more])
        np.savetxt("hits.txt", rows, "%.9g", header=" ".join(["event x y z", *of_layer]))

    return with_columns


def expect_layers(order):
    found, true = layers_of(Path("found.toml").read_text()), layers_of(DETECTOR)
    assert len(found) == len(true)
    for layer, number in zip(found, order, strict=True):
        for key, value in {"sigma_v": 0.0025, **true[number]}.items():
            if key == "sigma_v":
                assert 0.7 * value < layer[key] < max(1.3 * value, 0.02)
            else:
                assert layer[key] == pytest.approx(value, abs=0.03 if key in ("radius", "z") else 1)


BY_PLACE = [1, 2, 3, 4, 0, 5, 6, 7, 8, 9]


def test_places_alone_give_the_layers_their_errors_and_the_tracks(program, save):
    save()
    program(f"{PROPOSE} -o out.h5")
    expect_layers(BY_PLACE)
    for events in ("events.h5", "out.h5"):
        program(f"reconstruct {events} -o tracks-{events}")
    found, true = (
        len(program.read(f"tracks-{name}.h5")["tracks/pt"]) for name in ("out", "events")
    )
    assert found == pytest.approx(true, rel=0.05)


def test_layer_numbers_from_zero_stay_valid(program, save):
    save(layer=range(10))
    program(f"{PROPOSE} -o out.h5")
    expect_layers(range(10))
    assert np.array_equal(*(program.read(name)["hits/layer"] for name in ("out.h5", "events.h5")))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"layer": range(1, 11)}, "does not count the layers of found.toml from 0"),
        ({"layer": [0, 1, 2, 3, 4, 5, 0, 1, 2, 0]}, "the numbers were not used"),
        ({"layer": [0, 1, 2, 3, 4, 5, 0, 1, 2, 0], "volume": [0] * 6 + [1, 1, 1, 2]}, "6 barrels"),
    ],
)
def test_other_numbers_give_way_to_the_places(program, save, columns, message):
    save(
        **columns,
        sigma_u=[0.001] * 10,
        sigma_v=[row.get("sigma_v", 0.0025) for row in layers_of(DETECTOR)],
    )
    assert message in program(f"{PROPOSE} -o out.h5").stderr
    expect_layers(BY_PLACE)


def test_what_shows_no_detector_is_refused(program):
    Path("hits.txt").write_text("x y z\n3 0 0\n7 0 1\n")
    program.refuses(PROPOSE, "2 hits show 0 barrels or disks")
    program.refuses(PROPOSE.replace("found.toml", "hits.txt"), "would destroy hits.txt")
    program.refuses("import hits.txt -o out.h5 --bz 2", "--detector", "--propose-detector")
    program("simulate -o tpc.h5 --points --events 1 --dn-deta 20")
    hits = program.read("tpc.h5", "hits")
    rows = np.c_[hits["x"], hits["y"], hits["z"], hits["layer"]]
    for names in ("x y z other", "x y z layer"):
        np.savetxt("hits.txt", rows, "%.3f", header=names)
        program.refuses(PROPOSE, "TPC")
    assert not list(Path().glob("found*"))


def test_the_layers_of_trackml_are_found_without_their_numbers(program, public_data):
    hits = program.read(public_data / "trackml_whole.h5", "hits")
    np.savetxt("hits.txt", np.c_[hits["x"], hits["y"], hits["z"]], "%.4f", header="x y z")
    assert "10 barrels and 38 disks" in program(PROPOSE).stderr
    found = layers_of(Path("found.toml").read_text())
    assert found[9]["sigma_v"] == pytest.approx(1.08 / 12**0.5, rel=0.25)  # Its strips' length.
