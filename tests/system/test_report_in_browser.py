"""The report in Chromium: from a file, and in a frame that forbids scripts, as a viewer's may."""

import base64
import html
import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, GLOBAL, LOCAL, Study
from tests.system.processes import program

pytestmark = pytest.mark.system


LONG = "a" * 63


@pytest.fixture(scope="module")
def study(make_model, tmp_path_factory):
    """The first model is the worst on validation and has another budget. Half the test images are flat."""
    images, classes = smooth_images(90, 16), [f"{n} <b>{'long name ' * n}猫" for n in range(15)]
    images[:30:2] = 128
    folder = tmp_path_factory.mktemp("study")
    labels = np.arange(60) % 15, np.arange(30) % 15
    data = write_data(folder / "data", images[30:], images[:30], labels=labels, classes=classes)
    swept = LOCAL | {"latent": [1, 2], "train": {"steps": 2, "seed": [0, 1]}}
    models = {LONG: GLOBAL | {"train": {"steps": 5}}, "b": swept, "sr": ENLARGING}
    study = Study(make_model, data, models, refine={"steps": 40, "images": 1})
    study.amend(LONG, best_psnr=5)
    study.amend("b-latent2-seed0", best_psnr=30)
    study.report()
    return study


@pytest.fixture(scope="module")
def report(study):
    return study.folder / "report" / "index.html"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:  # it turns off Chromium's background networking itself
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture(scope="module")
def phone(browser, report):
    page = browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True)
    page.goto(report.as_uri())
    return page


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


def test_it_opens_with_the_best_on_validation_and_its_margin(phone, study):
    seeds = [study.metrics["evaluate"][f"b-latent2-seed{seed}"] for seed in (0, 1)]
    psnr, pca = (np.mean([seed[key] for seed in seeds]) for key in ("psnr", "pca_psnr"))
    card = phone.locator(".headline").first
    assert card.locator(".figure").inner_text().startswith(f"{psnr:.2f}±")
    assert "Best on validation: b, latent=2" in card.inner_text()
    assert card.locator("dd").first.inner_text() == f"{psnr - pca:+.2f} dB"
    assert "budgets for reconstruction differ" in phone.locator("header").inner_text()


def test_its_list_leads_to_each_section(phone):
    assert phone.locator("nav a").all_inner_texts() == phone.locator("section > h2").all_inner_texts()
    phone.locator("nav").get_by_text("Super-resolution").tap()
    expect(phone.locator("#super-resolution > h2")).to_be_in_viewport()


@pytest.mark.parametrize("term", ["PSNR", "latent", "PCA", "SSIM", "LPIPS", "Adam", "backbone", "t-SNE"])
def test_a_term_is_explained_where_it_first_appears(phone, term):
    first = phone.locator("header, section").filter(has_text=term).first
    assert first.locator(".terms dt").get_by_text(f"{term}:", exact=True).is_visible()
    assert phone.locator(".terms dt").get_by_text(f"{term}:", exact=True).count() == 1


def test_an_exact_refinement_shows_its_steps_and_its_score_between_pixels(phone, study):
    figures = study.metrics["refine"]["b-latent2-seed0"]
    assert figures["psnr"] == 100 and "gain_over_adam_at_equal_seconds" not in figures
    card = phone.locator(".headline").nth(1).inner_text()
    assert re.search(r"exact\s*after \d+ steps", card) and "between pixels" in card and "same time" in card
    assert not re.search(r"100\.00|sooner", card + phone.locator("#refinement").inner_text())


def test_each_sample_has_detail_and_its_true_image_and_the_worst_is_the_worst(phone, study):
    samples = phone.locator(".samples").first.locator("figure")
    ranks = ["largest gain", "median gain", "smallest gain", "worst case"]
    assert samples.locator("figcaption").all_inner_texts() == ranks
    shown = samples.locator("img[alt^='true image']").evaluate_all("all => all.map(image => image.src)")
    truths = [np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))) for uri in shown]
    assert "Some images are exact" in phone.locator("#super-resolution").inner_text()
    assert len(truths) == 4 and all(truth.std() > 1 for truth in truths)
    rows = [
        row for row in study.table("superres/images.csv") if (row["scale"], row["input"]) == ("2", "clean")
    ]
    psnr = [float(row["psnr"]) for row in rows if row["method"] == "sr"]
    np.testing.assert_array_equal(truths[3], study.data.images("test")[np.argmin(psnr)])
    assert f"{min(psnr):.1f} dB" in samples.last.inner_text()


def test_on_a_phone_each_tables_main_figure_is_on_the_screen(phone):
    script = """rows => rows.map(row => row.querySelector('td.number'))
        .filter(cell => cell.getBoundingClientRect().right > 374).map(cell => cell.parentNode.innerText)"""
    rows = phone.locator(".scroll[role=region] tbody tr")
    assert rows.count() > 50 and not rows.evaluate_all(script)
    for section, title in (
        ("reconstruction", "PSNR (dB)"),
        ("super-resolution", "PSNR (dB)"),
        ("probe", "Accuracy"),
    ):
        assert phone.locator(f"#{section} th.number").first.inner_text() == title


def test_on_a_phone_swiped_rows_keep_what_identifies_them_above_the_bars(phone):
    script = """table => {
        const names = [...table.querySelectorAll('tbody th')], covered = [];
        for (const name of names) for (const left of [40, 120, 9999]) {
            name.scrollIntoView({block: 'center'});
            table.scrollLeft = left;
            const box = name.getBoundingClientRect(), bar = name.parentNode.querySelector('.bar');
            const line = bar ? bar.getBoundingClientRect() : box;
            const top = document.elementFromPoint(box.right - 8, line.top + line.height / 2);
            if (box.left < 0 || !name.contains(top)) covered.push(name.innerText);
        }
        table.scrollLeft = 0;
        return [names.map(name => name.innerText), covered];
    }"""
    for table in phone.locator(".scroll[role=region]").all():
        names, covered = table.evaluate(script)
        assert len(set(names)) == len(names) and not covered


def test_a_tap_picks_out_one_class_of_the_map(phone):
    chart = phone.locator(".map").first
    chart.locator("li").nth(2).tap()
    clear = "paths => paths.filter(path => getComputedStyle(path).opacity == 1).map(path => path.outerHTML)"
    [path] = chart.locator("> svg path").evaluate_all(clear)
    assert chart.locator("li path").nth(2).get_attribute("fill") in path and path.count("M") == 2


@pytest.mark.parametrize("sandbox", ["allow-scripts", ""])
def test_the_slider_follows_mouse_finger_and_keys_and_stays(browser, report, sandbox):
    page = browser.new_page(viewport={"width": 800, "height": 800}, has_touch=True)
    source = html.escape(report.read_text(encoding="utf-8"))
    page.set_content(
        f'<iframe sandbox="{sandbox}" frameborder=0 width=760 height=760 srcdoc="{source}"></iframe>'
    )
    slider, device = page.frame_locator("iframe").locator(".slider").first, page.context.new_cdp_session(page)
    slider.evaluate("slider => slider.scrollIntoView()")
    box = slider.bounding_box()

    def place(share):
        return {"x": box["x"] + share * box["width"], "y": box["y"] + 20}

    def drag(start, end):
        """Playwright's own drag waits for a timer, which never fires without scripts."""
        for kind, share in (
            ("mousePressed", start),
            ("mouseMoved", 0.6),
            ("mouseMoved", end),
            ("mouseReleased", end),
        ):
            device.send(
                "Input.dispatchMouseEvent", {"type": kind, "button": "left", "clickCount": 1, **place(share)}
            )
        page.mouse.move(5, 5)

    def swipe(start, end):
        for step, share in enumerate(np.linspace(start, end, 6)):
            kind = "touchMove" if step else "touchStart"
            device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [place(share)]})
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def top_rows():
        return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=box))))[
            10:40
        ]  # above the handle's shadow

    def expect_divider(share, action=lambda: None):
        """Repeats the action, since a frame gets no input until it has been drawn where it now is."""
        for _ in range(20):
            action()
            page.wait_for_timeout(100)
            if abs(slider.locator(".divider").bounding_box()["x"] - place(share)["x"]) < 4:
                return
        pytest.fail(f"The divider did not reach {share}.")

    expect_divider(0.02, lambda: drag(0.5, 0.02))
    model = top_rows()
    expect_divider(0.8, lambda: drag(0.02, 0.8))
    changed = np.flatnonzero((top_rows() != model).any((0, 2))) / box["width"]
    assert changed.max() == pytest.approx(0.8, abs=0.03) and len(changed) > box["width"] / 2
    expect_divider(0.3, lambda: swipe(0.8, 0.3))
    page.mouse.move(**place(0.9))  # a resting pointer must not pull it back
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    expect_divider(0.4)
