"""The report in Chromium: from a file, and in a frame that forbids scripts, as a viewer's may."""

import html
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, GLOBAL, LOCAL, Study
from tests.system.processes import program

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def report(make_model, tmp_path_factory):
    images, classes = smooth_images(90, 16), [f"{n} <b>{'long name ' * n}猫" for n in range(15)]
    folder = tmp_path_factory.mktemp("study")
    labels = np.arange(60) % 15, np.arange(30) % 15
    data = write_data(folder / "data", images[30:], images[:30], labels=labels, classes=classes)
    Study(make_model, data, {"a" * 63: LOCAL, "b": GLOBAL, "sr": ENLARGING}).report()
    return folder / "report" / "index.html"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:  # it turns off Chromium's background networking itself
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"]
        )


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_is_whole_offline_and_fits_the_screen(browser, report, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto(report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")

    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert not messages
    assert page.locator(".headline").count() == 5
    images = page.evaluate("[...document.images].map(image => Math.min(image.naturalWidth, image.width))")
    assert len(images) > 100 and min(images) >= 4
    assert page.evaluate("document.documentElement.scrollWidth") == width
    with page.expect_download() as download:
        page.locator("a[download='training.csv']").click()
    assert download.value.path().read_bytes() == (report.parent / "tables" / "training.csv").read_bytes()


def test_a_tap_picks_out_one_class_of_the_map(browser, report):
    page = browser.new_page(viewport={"width": 360, "height": 800}, has_touch=True)
    page.goto(report.as_uri())
    chart = page.locator(".map").first
    chart.locator("li").nth(2).tap()
    clear = "paths => paths.filter(path => getComputedStyle(path).opacity == 1).map(path => path.outerHTML)"
    [path] = chart.locator("> svg path").evaluate_all(clear)
    assert chart.locator("li path").nth(2).get_attribute("fill") in path and path.count("M") == 2


def test_the_slider_follows_mouse_finger_and_keys_without_scripts(browser, report):
    page = browser.new_page(viewport={"width": 800, "height": 800}, has_touch=True)
    source = html.escape(report.read_text(encoding="utf-8"))
    page.set_content(f'<iframe sandbox width="760" height="760" srcdoc="{source}"></iframe>')
    slider = page.frame_locator("iframe").locator(".slider").first
    box = slider.bounding_box()

    def leave(_):
        slider.locator("xpath=../figcaption").hover()

    def top_rows():
        return np.asarray(Image.open(io.BytesIO(slider.screenshot())))[10:90]  # above the handle's shadow

    def expect_divider(share, action):
        """Repeats the action, since a frame gets no input until it has been drawn where it now is."""
        for _ in range(20):
            action({"x": share * box["width"], "y": 50})
            if abs(slider.locator(".divider").bounding_box()["x"] - box["x"] - share * box["width"]) < 10:
                return
            page.wait_for_timeout(250)
        pytest.fail(f"The divider did not reach {share}.")

    expect_divider(0.01, lambda place: slider.hover(position=place))
    model = top_rows()
    expect_divider(0.8, lambda place: slider.hover(position=place))
    changed = np.flatnonzero((top_rows() != model).any((0, 2))) / box["width"]
    assert changed.max() == pytest.approx(0.8, abs=0.03) and len(changed) > box["width"] / 2
    expect_divider(0.4, leave)
    expect_divider(0.25, lambda place: slider.tap(position=place))
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    expect_divider(0.35, leave)
