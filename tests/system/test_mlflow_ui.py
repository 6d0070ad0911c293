"""A newcomer's way through MLflow's UI, in Chromium, from the address that `hyperinr ui` prints."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from hyperinr.pipeline import register
from hyperinr.pipeline.tracking.runs import COLOURS
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, GLOBAL, LOCAL, Study
from tests.system import processes

pytestmark = pytest.mark.system

SCORES = {
    "near": "validation: 21.25 dB",
    "far": "validation: 22.25 dB",
    "sr": "validation, best of 2: 24.25 dB",
}


@pytest.fixture
def study(make_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = smooth_images(14, 16)
    data = write_data(tmp_path / "data", images[6:], images[:6])
    study = Study(
        make_model,
        data,
        {"near": LOCAL, "far": GLOBAL, "sr": ENLARGING | {"train": {"steps": 2, "seed": [0, 1]}}},
    )
    for number, name in enumerate(study.settings.models):
        study.amend(name, finished=True, best_psnr=21.25 + number)
    study.report()
    folders = {name: tmp_path / name for name in ("data", "models", "report")}
    register.run(study.settings, tmp_path, **folders, device="cpu")
    (tmp_path / "params.yaml").write_text(json.dumps({"models": {"near": {"train": {"steps": 2}}}}))
    return study


@pytest.fixture
def page(study, free_port):
    port, log = free_port(), study.folder / "log"
    server = f"http://127.0.0.1:{port}"
    command = ["hyperinr", "ui", "--port", port]
    with (
        processes.running(command, log, ready=lambda: processes.answers(f"{server}/health")),
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(
            executable_path=processes.program("chromium"), args=["--disable-gpu", "--disable-quic"]
        )
        context = browser.new_context(viewport={"width": 1920, "height": 1000})
        context.route(re.compile(f"^(?!{server}/)http"), lambda route: route.abort())
        context.set_default_timeout(1000 * processes.PATIENCE)
        expect.set_options(timeout=1000 * processes.PATIENCE)
        page = context.new_page()
        page.goto(re.search(f"{server}/#\\S+", log.read_text())[0])
        yield page


def test_runs_are_compared_and_lead_to_the_report_and_the_champion(page, study):
    figures = json.loads((study.folder / "report" / "figures.json").read_bytes())
    for name in ("near", "far"):
        psnr = str(figures[name]["evaluate"]["psnr"])
        expect(page.locator(".ag-cell[col-id*='evaluate/psnr']", has_text=psnr)).to_be_visible()
    page.locator("label:has(input[value=CHART])").click()
    expect(page.get_by_role("heading", name="validation_psnr", exact=True)).to_be_in_viewport()
    page.locator("label:has(input[value=TABLE])").click()

    def shows_scores_and_colours():
        for name, score in SCORES.items():
            place = page.locator(".ag-row", has=page.get_by_role("link", name=name, exact=True))
            row = page.locator(f".ag-row[row-index='{place.get_attribute('row-index')}']")
            expect(row.get_by_text(score)).to_be_in_viewport(ratio=0.8)  # a hash follows, and may be cut
        drawn = page.locator(".ag-row label[style*=background-color]")
        colours = {pill.evaluate("pill => pill.style.backgroundColor") for pill in drawn.all()}
        assert {"rgb({}, {}, {})".format(*bytes.fromhex(colour[1:])) for colour in COLOURS[:2]} <= colours

    page.reload()
    shows_scores_and_colours()
    page.get_by_role("link", name="near", exact=True).first.click()
    expect(page.get_by_text("Reconstruction with the local layout")).to_be_visible()
    page.go_back()
    shows_scores_and_colours()

    page.get_by_role("link", name="near", exact=True).first.click()
    expect(page.get_by_text("Reconstruction with the local layout")).to_be_visible()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    slider = opened.value.frame_locator("iframe").locator(".slider").first
    for _ in range(20):  # a frame gets no input until it has been drawn
        slider.click(position={"x": 30, "y": 50})
        divider = slider.locator(".divider").bounding_box()["x"] - slider.bounding_box()["x"]
        if divider < 40:
            break
        page.wait_for_timeout(250)
    assert divider == pytest.approx(30, abs=10)
    opened.value.close()

    page.get_by_role("link", name="hyperinr.near").click()
    expect(page.get_by_text("@ champion")).to_be_visible()
    page.get_by_role("link", name="hyperinr.near").first.click()
    expect(page.get_by_text("models:/hyperinr.near@champion")).to_be_visible()
