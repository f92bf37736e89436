"""The pages of evaluate and display, in a browser."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

webdriver = pytest.importorskip("selenium.webdriver")
MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("there is no chromedriver")
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "disable-gpu",
        "disable-dev-shm-usage",
        "disable-background-networking",
        "disable-component-update",
        "window-size=1400,900",
    ):
        options.add_argument(f"--{flag}")
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver
        driver.get(Path("page.html").resolve().as_uri())
        self.settle()

    def settle(self):
        for _ in range(3):
            self.driver.execute_async_script("requestAnimationFrame(arguments[0])")
        assert self.driver.get_log("browser") == []

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def texts(self, selector):
        return [element.text for element in self.all(selector)]

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def type(self, name, text):
        self.all(f"#{name}")[0].send_keys(text)
        self.settle()

    def click(self, selector):
        self.all(selector)[0].click()
        self.settle()

    def shown(self, family="tracks"):
        return self.value(f"scene.{family}.shown")

    def point_at(self, view, x, y):
        """The lines of the tip at a place in a view."""
        box = self.all("canvas")[view].rect
        actions = webdriver.ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(box["x"] + x), int(box["y"] + y))
        actions.perform()
        return self.texts("#tip")[0].splitlines()


@pytest.fixture
def tracks(program):
    program("simulate -o events.h5 --events 4 --dn-deta 150")
    program("reconstruct events.h5 -o tracks.h5 --report run.json")


@pytest.mark.usefixtures("tracks")
@pytest.mark.parametrize("timing", ["", "--timing run.json"])
def test_the_plots_show_the_figures(program, chromium, timing):
    program(f"evaluate events.h5 tracks.h5 --html page.html {timing}")
    page = Page(chromium)
    drawn = page.value("[...document.querySelectorAll('svg')].map(picture => picture.ariaLabel)")
    for kind in ("Efficiency", "Fake rate"):
        assert {f"{kind} against {name}" for name in ("pT", "η", "φ")} < set(drawn)
    assert {"pT resolution against pT", "dE/dx against momentum"} < set(drawn)
    assert sum(title.startswith("Pull of") for title in drawn) == 5
    assert drawn[-1].startswith("From run.json" if timing else "Measured")
    assert "sagitta::tpc::follow" in page.all("svg")[-1].text

    figures = program.figures("events.h5", "tracks.h5")
    assert f"{100 * figures['primary']['efficiency']:.2f}%" in page.all("table")[1].text
    assert f"holds {100 * figures['selection']['share']:.2f}% of all" in page.all("p")[1].text
    assert {plot["title"] for plot in figures["plots"].values()} == set(drawn[:-1])
    points = page.value("page.data.sections[1].plots[2].points")
    particles = figures["primary"]["particles"] + figures["soft"]["particles"]
    assert sum(point["count"] for point in points) == particles
    assert len(page.all("svg")[2].find_elements("css selector", "circle")) == len(points)
    assert page.value("performance.getEntriesByType('resource').length") == 0


def test_two_runs_share_each_plot(program, chromium):
    program("simulate -o events.h5 --detector cms-pixel --events 1 --pileup 20")
    program("reconstruct events.h5 -o a.h5 --report run.json")
    program("reconstruct events.h5 -o b.h5 --min-pt 0.3")
    line = "evaluate events.h5 a.h5 --compare b.h5 --html page.html --timing run.json --json"
    plot = json.loads(program(line).stdout)["plots"]["efficiency_pt"]
    page = Page(chromium)
    assert page.texts(".legend span") == ["● a.h5", "● b.h5"]
    parts = {"first": plot["points"], "second": plot["other"]["points"], "ratio": plot["ratio"]}
    for name, points in parts.items():
        marks = page.all(f"svg[aria-label='Efficiency against pT'] .{name} circle")
        assert len(marks) == sum(point is not None for point in points) > 5


@pytest.mark.usefixtures("tracks")
def test_without_truth_there_are_only_distributions(program, chromium):
    with h5py.File("events.h5", "r+") as file:
        del file["particles"], file["tpc_clusters/particle"]
    program.refuses("evaluate events.h5 tracks.h5", "--html")
    program("evaluate events.h5 tracks.h5 --html page.html")
    assert Page(chromium).texts("h2") == ["Distributions", "Time per kernel"]


@pytest.mark.parametrize(
    "kind",
    [
        "--detector cms-pixel --bz 0",
        "--detector alice-barrel --frame 3",
        "--digits",
        "--dn-deta 0",
    ],
)
def test_both_pages_take_every_kind_of_event(program, chromium, kind):
    program(f"simulate -o events.h5 --events 2 {kind}")
    program("reconstruct events.h5 -o tracks.h5 --events 1:")
    count = len(program.read("tracks.h5")["tracks/pt"])
    for line in ("evaluate {} --html page.html", "display {} -o page.html --event 1"):
        program(line.format("events.h5 tracks.h5"))
        assert f"{count} tracks" in Page(chromium).all("p")[0].text
    program.refuses("display events.h5 tracks.h5 -o page.html", "no tracks for event 0")
    program.refuses("display events.h5 tracks.h5 -o page.html --event 2", "no event 2")


def test_the_display_zooms_and_shows_the_track_under_the_pointer(program, chromium):
    program("simulate -o events.h5 --events 1 --points")
    program("reconstruct events.h5 -o tracks.h5")
    program("display events.h5 tracks.h5 -o page.html")
    found, hits = program.read("tracks.h5", "tracks"), program.read("events.h5", "hits")
    hit = found["hit_index"][40]
    page = Page(chromium)

    def place():
        return page.value(f"[views[0].toX({hits['x'][hit]}), views[0].toY({hits['y'][hit]})]")

    x, y = place()
    box = page.all("canvas")[0].rect
    at = int(box["x"] + x), int(box["y"] + y)
    wheel = webdriver.common.actions.wheel_input.ScrollOrigin.from_viewport(*at)
    for _ in range(4):
        webdriver.ActionChains(chromium).scroll_from_origin(wheel, 0, -100).perform()
        page.settle()
    assert page.value("views[0].zoomed") > 2
    assert place() == pytest.approx([x, y], abs=5)

    lines = page.point_at(0, x, y)
    assert lines[0] == "track 0"
    assert float(lines[1].split()[1]) == pytest.approx(found["pt"][0], rel=1e-3)
    page.all(".tools button")[2].click()
    assert page.value("views[0].zoomed") == 1
    assert not page.all("#tip")[0].is_displayed()


def test_the_display_filters_a_crowded_event(program, chromium):
    program("simulate -o events.h5 --detector cms-pixel --events 1 --pileup 50")
    program("reconstruct events.h5 -o tracks.h5 --min-pt 0.3")
    program("display events.h5 tracks.h5 -o page.html")
    found = program.read("tracks.h5", "tracks")
    pt, eta, vertex = (found[name] for name in ("pt", "eta", "vertex"))
    page = Page(chromium)
    assert 350 < len(page.shown()) < 450 < len(pt)
    assert page.texts("#count")[0].startswith(f"{len(page.shown())} of {len(pt)} tracks")
    page.click(".controls button")
    assert len(page.shown()) == len(pt)
    page.type("ptFrom", "0.5")
    page.type("etaTo", "-1")
    assert page.shown() == np.flatnonzero((pt >= 0.5) & (eta <= -1)).tolist()

    page.click(".controls button")
    busiest = np.bincount(vertex[vertex >= 0]).argmax()
    page.click(f"#vertex option[value='{busiest}']")
    assert page.shown() == np.flatnonzero(vertex == busiest).tolist()
    lines = page.point_at(1, *page.value(f"views[1].place(scene.vertices, {busiest})"))
    assert lines[0] == f"vertex {busiest}"
    z = program.read("tracks.h5", "vertices")["z"][busiest]
    assert float(lines[3].split()[1]) == pytest.approx(z, rel=1e-3)

    before = page.value("views[2].place(scene.tracks, 3)")
    drag = webdriver.ActionChains(chromium, duration=0)
    drag.drag_and_drop_by_offset(page.all("canvas")[2], 135, -45).perform()
    page.settle()
    assert page.value("[views[2].yaw, views[2].pitch]") == pytest.approx([0, 0], abs=0.02)
    assert page.value("views[2].place(scene.tracks, 3)") != before
    # It now looks along the beam, as the first view does.
    first, third = (page.value(f"views[{k}].columns(scene.tracks).map(c => c[3])") for k in (0, 2))
    assert third == pytest.approx(first, abs=1)


@pytest.mark.parametrize("ids_alone", [False, True])
def test_the_display_marks_missed_and_fake_tracks(program, chromium, ids_alone):
    program("simulate -o events.h5 --events 1 --dn-deta 10")
    program("reconstruct events.h5 -o tracks.h5")
    found = program.read("tracks.h5", "tracks")
    own = found["hit_index"][: found["hit_offsets"][1]]
    with h5py.File("events.h5", "r+") as file:
        labels = file["tpc_clusters/particle"][...]
        spoiled = np.bincount(labels[own]).argmax()
        labels[own[::3]] = 0
        file["tpc_clusters/particle"][...] = labels
        if ids_alone:
            del file["particles"]
    program("display events.h5 tracks.h5 -o page.html")
    page = Page(chromium)
    page.click("#matched")
    page.click("#clone")
    assert page.shown() == [0]
    assert (labels == spoiled).sum() in page.value("[...scene.missed.values('hits')]")
    missed = page.value("scene.missed.offsets[0]")
    assert page.point_at(0, *page.value(f"views[0].place(scene.missed, {missed})"))[0] == "missed"
    page.click("#missed")
    assert page.point_at(0, *page.value("views[0].place(scene.tracks, 40)"))[-1] == "fake"


def test_curves_follow_their_hits_in_a_map_and_v0s_have_masses(program, chromium):
    program("simulate -o events.h5 --events 1 --dn-deta 150 --vary-field 0.3")
    program("reconstruct events.h5 -o tracks.h5 --v0s")
    program("display events.h5 tracks.h5 -o page.html")
    page = Page(chromium)
    ends = "[...Array(60).keys()].map(t => [...'xyz'].map(k => {0}[k][{0}.offsets[t + 1] - 1]))"
    curves, hits = (np.array(page.value(ends.format(f"scene.{f}"))) for f in ("curves", "tracks"))
    assert np.median(np.linalg.norm(curves - hits, axis=1)) < 0.5

    v0s = program.read("tracks.h5", "v0s")
    page.click(".controls button")
    page.click("#vertex option[value='v0s']")
    page.click("#vertices")
    assert page.shown() == sorted({*v0s["positive"], *v0s["negative"]})
    furthest = np.hypot(v0s["x"], v0s["y"]).argmax()
    lines = page.point_at(0, *page.value(f"views[0].place(scene.v0s, {furthest})"))
    assert lines[0] == f"V0 {furthest}"
    assert float(lines[6].split()[3]) == pytest.approx(v0s["mass_k0s"][furthest], rel=1e-3)


def test_the_display_draws_a_million_hits(program, chromium):
    random = np.random.default_rng(1)
    r, phi, z = random.uniform([90, 0, -240], [240, 7, 240], (10**6, 3)).T
    with h5py.File("events.h5", "w") as file:
        file.attrs["detector"] = "alice-tpc"
        file["hits/x"], file["hits/y"], file["hits/z"] = r * np.cos(phi), r * np.sin(phi), z
    program("display events.h5 -o page.html")
    assert Path("page.html").stat().st_size < 17e6
    page = Page(chromium)
    painted = "new Uint32Array(views[1].image.data.buffer).filter(Boolean).length"
    assert page.value(painted) > 100_000
    page.all("#loose")[0].click()
    page.settle()
    assert page.value(painted) == 0


def test_text_from_files_stays_text(program, chromium):
    name = "<b>a&amp;.h5"
    detector = Path(__file__).parents[2] / "examples/detectors/small-tpc.toml"
    program(["simulate", "-o", name, "--events", 1, "--detector", detector])
    with h5py.File(name, "r+") as file:
        file.attrs["detector"] = np.bytes_(MARKUP.encode() + b"\xff")
    program(f"reconstruct {name} -o tracks.h5")
    for line in ("evaluate {} tracks.h5 --html page.html", "display {} tracks.h5 -o page.html"):
        program(line.format(name))
        page = Page(chromium)
        assert MARKUP in page.all("p")[0].text
        assert name in page.texts("body")[0]
        assert page.all("img, b") == []
