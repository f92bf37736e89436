"""The pages of evaluate and display, in a browser."""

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


@pytest.fixture
def tracks(program):
    program("simulate -o events.h5 --events 4 --dn-deta 150")
    program("reconstruct events.h5 -o tracks.h5 --report run.json")


@pytest.mark.usefixtures("tracks")
@pytest.mark.parametrize("timing", ["", "--timing run.json"])
def test_the_plots_show_the_figures(program, chromium, timing):
    program(f"evaluate events.h5 tracks.h5 --html page.html {timing}")
    page = Page(chromium)
    drawn = [picture.get_attribute("aria-label") for picture in page.all("svg")]
    for kind in ("Efficiency", "Fake rate"):
        assert {f"{kind} against {name}" for name in ("pT", "η", "φ")} < set(drawn)
    assert {"pT resolution against pT", "dE/dx against momentum"} < set(drawn)
    assert sum(title.startswith("Pull of") for title in drawn) == 5
    assert drawn[-1].startswith("From run.json" if timing else "Measured")
    assert "sagitta::tpc::follow" in page.texts("svg")[-1]

    figures = program.figures("events.h5", "tracks.h5")
    assert f"{100 * figures['primary']['efficiency']:.2f}%" in page.texts("td")
    points = page.value("page.data.sections[1].plots[2].points")
    particles = figures["primary"]["particles"] + figures["soft"]["particles"]
    assert sum(point["count"] for point in points) == particles
    assert len(page.all("svg")[2].find_elements("css selector", "circle")) == len(points)
    assert page.value("performance.getEntriesByType('resource').length") == 0


@pytest.mark.usefixtures("tracks")
def test_without_truth_there_are_only_distributions(program, chromium):
    with h5py.File("events.h5", "r+") as file:
        del file["particles"]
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
        assert f"{count} tracks" in Page(chromium).texts("p")[0]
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

    actions = webdriver.ActionChains(chromium)
    actions.w3c_actions.pointer_action.move_to_location(*at)
    actions.perform()
    lines = page.texts("#tip")[0].splitlines()
    assert lines[0] == "track 0"
    assert float(lines[1].split()[1]) == pytest.approx(found["pt"][0], rel=1e-3)
    page.all("button")[2].click()
    assert page.value("views[0].zoomed") == 1
    assert not page.all("#tip")[0].is_displayed()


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
    page.all("input")[0].click()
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
        assert MARKUP in page.texts("p")[0]
        assert name in page.texts("body")[0]
        assert page.all("img, b") == []
