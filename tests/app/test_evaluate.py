"""The selections, plots and comparisons of evaluate, against a count with numpy."""

import json

import h5py
import numpy as np
import pytest


@pytest.fixture
def event(program):
    program("simulate -o events.h5 --detector cms-pixel --events 1 --pileup 30")
    program("reconstruct events.h5 -o tracks.h5 --min-pt 0.4 --set pixel.min_hits=3")
    return Event(program)


class Event:
    def __init__(self, program):
        self.program = program
        self.truth = program.read("events.h5", "particles")
        self.found = program.read("tracks.h5", "tracks")
        hits = program.read("events.h5", "hits")
        self.labels = hits["particle"]
        self.pt = np.hypot(self.truth["px"], self.truth["py"])
        self.eta = np.arcsinh(self.truth["pz"] / self.pt)
        self.radius = np.hypot(self.truth["vx"], self.truth["vy"])
        crossed = np.unique([self.labels, hits["layer"]], axis=1)[0]
        self.layers = np.bincount(crossed, minlength=len(self.pt) + 1)[1:]

    def particles(self, purity=0.75):
        """The label of each track's particle."""
        lists = np.split(self.found["hit_index"], self.found["hit_offsets"][1:-1].astype(int))
        votes = [np.bincount(self.labels[hits]) for hits in lists]
        return np.array([v.argmax() * (v.max() >= purity * v.sum()) for v in votes])

    def is_found(self, purity=0.75):
        return np.isin(np.arange(1, len(self.pt) + 1), self.particles(purity))

    def figures(self, flags=""):
        return json.loads(self.program(f"evaluate events.h5 tracks.h5 --json {flags}").stdout)


def column(points, key="value"):
    return np.array([point[key] if point else np.nan for point in points])


def test_a_selection_is_scored_with_its_share(program, event):
    usual = event.figures()
    assert usual["primary"].items() <= usual["selection"].items()
    seen = event.layers > 0
    assert usual["all"]["particles"] == seen.sum()
    assert usual["all"]["efficiency"] == pytest.approx(event.is_found()[seen].mean())
    assert usual["primary"]["share"] == pytest.approx(usual["primary"]["particles"] / seen.sum())

    cuts = "--min-pt 0.2 --max-pt 2 --max-eta 1.5 --min-hits 3"
    within = (event.pt > 0.2) & (event.pt <= 2) & (abs(event.eta) < 1.5) & (event.layers >= 3)
    figures = event.figures(cuts)
    assert figures["selection"]["particles"] == (within & (event.truth["primary"] == 1)).sum()
    assert figures["primary"] == usual["primary"]

    figures = event.figures(f"{cuts} --max-radius 2 --min-purity 1")
    chosen, selection = within & (event.radius <= 2), figures["selection"]
    assert (event.truth["primary"][chosen] == 0).any()
    assert selection["share"] == pytest.approx(chosen.sum() / seen.sum())
    assert selection["efficiency"] == pytest.approx(event.is_found(1)[chosen].mean())
    pt, eta = event.found["pt"], event.found["eta"]
    fakes = event.particles(1)[(pt > 0.2) & (pt <= 2) & (abs(eta) < 1.5)] == 0
    assert selection["fake_rate"] == pytest.approx(fakes.mean())
    assert f"holds {100 * usual['primary']['share']:.2f}% of all {seen.sum()} particles" in (
        program("evaluate events.h5 tracks.h5").stdout
    )

    # This plot alone has the particles beyond the radius.
    plot = figures["plots"]["efficiency_radius"]
    count, _ = np.histogram(event.radius[within], plot["edges"])
    found, _ = np.histogram(event.radius[within & event.is_found(1)], plot["edges"])
    assert column(plot["points"])[count >= 3] == pytest.approx(
        100 * found[count >= 3] / count[count >= 3]
    )


def test_impact_parameters_are_compared_at_the_beam_line(event):
    """Each particle is moved 3 cm along its helix, which leaves its closest approach alone."""
    flags = "--min-pt 0.5 --max-radius 100"
    before = event.figures(flags)["plots"]
    truth = event.truth
    with h5py.File("events.h5", "r+") as file:
        curvature = -0.00299792458 * file.attrs["bz"] * truth["charge"] / event.pt
        start = np.arctan2(truth["py"], truth["px"])
        middle, end = start + 1.5 * curvature, start + 3 * curvature
        chord = 3 * np.sinc(1.5 * curvature / np.pi)
        file["particles/vx"][...] += chord * np.cos(middle)
        file["particles/vy"][...] += chord * np.sin(middle)
        file["particles/vz"][...] += 3 * truth["pz"] / event.pt
        file["particles/px"][...] = event.pt * np.cos(end)
        file["particles/py"][...] = event.pt * np.sin(end)
    after = event.figures(flags)["plots"]
    for name in ("d0_resolution_pt", "z0_resolution_pt", "phi_resolution_pt"):
        assert column(after[name]["points"]) == pytest.approx(
            column(before[name]["points"]), rel=0.01, nan_ok=True
        )
    plot, particle = before["d0_resolution_pt"], event.particles() - 1
    in_bin = (event.pt[particle] > plot["edges"][0]) & (event.pt[particle] < plot["edges"][1])
    low, high = np.quantile(event.found["d0"][in_bin & (particle >= 0)], [0.16, 0.84])
    assert plot["points"][0]["value"] == pytest.approx(1e4 * (high - low) / 2, rel=0.15)


def test_ids_alone_give_what_needs_no_momenta(program, event):
    whole = event.figures("--min-pt 0 --max-eta 99 --max-radius 1e9")
    with h5py.File("events.h5", "r+") as file:
        del file["particles"], file["hits/particle"]
        file["hits/particle"] = np.where(event.labels > 0, event.labels.astype("u8") + 2**63, 0)
    figures = event.figures()
    assert figures["fake_rate"] == whole["fake_rate"]
    for key in ("particles", "efficiency", "clone_rate", "completeness", "share"):
        assert figures["selection"][key] == pytest.approx(whole["selection"][key])
    assert figures["plots"]["efficiency_hits"] == whole["plots"]["efficiency_hits"]
    assert "innermost hit" in figures["plots"]["efficiency_eta"]["x"]
    assert not {"primary", "pt_resolution", "efficiency_pt"} & {*figures, *figures["plots"]}
    program.refuses("evaluate events.h5 tracks.h5 --min-pt 1", "no /particles")
    program.refuses("evaluate events.h5 tracks.h5 --max-radius 1", "vx, vy and vz")

    with h5py.File("events.h5", "r+") as file:
        del file["hits/particle"]
        file["hits/particle"] = event.labels - 1 - (event.labels == 1)
    program.refuses("evaluate events.h5 tracks.h5", "/hits/particle has -1")
    assert "no truth" in program("display events.h5 tracks.h5 -o page.html").stderr


def test_reference_tracks_take_cuts_on_pt_and_eta(program, event):
    with h5py.File("events.h5", "r+") as file:
        del file["particles"]
        for name in ("pt", "eta", "phi", "charge", "offsets"):
            file[f"reference_tracks/{name}"] = event.found[name]
    assert event.figures()["selection"]["share"] == 1
    figures = event.figures("--min-pt 1")
    assert figures["efficiency"] == 1
    assert figures["selection"]["share"] == pytest.approx((event.found["pt"] > 1).mean())
    program.refuses("evaluate events.h5 tracks.h5 --min-hits 3", "need truth")


def test_two_runs_have_a_ratio(program, event):
    program("reconstruct events.h5 -o other.h5")
    figures = event.figures("--compare other.h5")
    alone = program.figures("events.h5", "other.h5")
    other_plots = alone.pop("plots")
    assert figures["compare"] == alone
    plot = figures["plots"]["efficiency_pt"]
    assert plot["other"]["points"] == other_plots["efficiency_pt"]["points"]
    first, second, ratio = map(column, (plot["points"], plot["other"]["points"], plot["ratio"]))
    assert ratio[first > 0] == pytest.approx(second[first > 0] / first[first > 0])
    assert np.nanmin(ratio) < 0.5
    assert "== other.h5 ==" in program("evaluate events.h5 tracks.h5 --compare other.h5").stdout
    program.refuses("evaluate events.h5 tracks.h5 --compare other.h5 --html other.h5", "other.h5")

    program("simulate -o two.h5 --detector cms-pixel --events 2 --pileup 1")
    program("reconstruct two.h5 -o both.h5")
    program("reconstruct two.h5 -o last.h5 --events 1:")
    program.refuses("evaluate two.h5 both.h5 --compare last.h5", "events 1:2", "of 0:2")


@pytest.mark.usefixtures("event")
def test_cuts_that_can_hold_nothing_are_refused(program):
    for flags in ("--min-pt nan", "--max-eta -1", "--min-hits 0", "--min-purity 75"):
        program.refuses(f"evaluate events.h5 tracks.h5 {flags}", flags.split()[0], "must be")
    program.refuses("evaluate events.h5 tracks.h5 --max-pt 0.5", "--min-pt, which is 0.9")


def test_points_without_layers_take_the_nearest(program):
    program("simulate -o own.h5 --detector cms-pixel --events 3")
    program("reconstruct own.h5 -o with.h5")
    expected = program.figures("own.h5", "with.h5")["primary"]
    with h5py.File("own.h5", "r+") as file:
        del file["hits/layer"]
    program("reconstruct own.h5 -o without.h5")
    assert program.figures("own.h5", "without.h5")["primary"] == expected
