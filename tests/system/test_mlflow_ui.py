"""A newcomer's way through MLflow's UI, in Chromium, from the address that `hyperinr ui` prints."""

import json
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from hyperinr.pipeline import register
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, GLOBAL, LOCAL, Study
from tests.system import processes

pytestmark = pytest.mark.system


@pytest.fixture
def study(make_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = smooth_images(14, 16)
    data = write_data(tmp_path / "data", images[6:], images[:6])
    study = Study(make_model, data, {"near": LOCAL, "far": GLOBAL, "sr": ENLARGING})
    study.report()
    folders = {name: tmp_path / name for name in ("data", "models", "report")}
    register.run(study.settings, tmp_path, **folders, device="cpu")
    (tmp_path / "params.yaml").write_text(study.settings.model_dump_json())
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
    figures = json.loads((study.folder / "report" / "metrics.json").read_bytes())
    for name in ("near", "far"):
        psnr = str(figures[name]["evaluate"]["psnr"])
        expect(page.locator(".ag-cell[col-id*='evaluate/psnr']", has_text=psnr)).to_be_visible()
    page.locator("label:has(input[value=CHART])").click()
    expect(page.get_by_role("heading", name="validation_psnr", exact=True)).to_be_in_viewport()

    page.get_by_role("link", name="near", exact=True).first.click()
    expect(page.get_by_text("Reconstruction with the local layout")).to_be_visible()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open the report").click()
    slider = opened.value.frame_locator("iframe").locator(".slider").first
    for _ in range(20):  # a frame gets no input until it has been drawn
        slider.hover(position={"x": 30, "y": 50})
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
