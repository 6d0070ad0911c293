import base64
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib as mpl
import numpy as np
import pytest

from hyperinr.images.reading import read_picture
from hyperinr.report.charts import line_chart
from hyperinr.report.galleries import make_gallery
from hyperinr.steps import evaluate, probe, refine, report, superres
from tests.evaluation.datasets import smooth_images, write_data
from tests.evaluation.studies import ENLARGING, GLOBAL, LOCAL, Study

TITLE = "Cats & <b>dogs</b>, {{ 1 + 1 }}"
CLASSES = ["<i>猫</i>", 'a "dog"']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def reported(study):
    """Run all five steps, short of publishing."""
    study.metrics = {
        step.__name__.rpartition(".")[2]: study.run(step) for step in (evaluate, refine, probe, superres)
    }
    study.published = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            report, "try_publish", lambda *given: study.published.extend(sorted(given[2].iterdir()))
        )
        study.metrics["report"] = study.run(report)
    study.page = Page(study.folder / "report" / "index.html")
    return study


@pytest.fixture(scope="module")
def study(make_model, tmp_path_factory):
    images = smooth_images(44, 16)
    data = write_data(
        tmp_path_factory.mktemp("study") / "data",
        images[4:],
        images[:4],
        labels=([0, 1] * 20, [0, 1] * 2),
        classes=CLASSES,
        names=["=A1.png", "b.png", "c.png", "d.png"],
        whole={"whole.png": smooth_images(1, 21)[0]},
        notes=["The classes are <u>source photos</u>."],
    )
    return reported(
        Study(make_model, data, {"007": LOCAL, "b": GLOBAL, "sr": ENLARGING}, report={"title": TITLE})
    )


def test_the_page_is_one_file_without_scripts(study):
    assert not {"script", "link", "iframe"} & {tag for tag, _ in study.page.elements}
    addresses = [found[key] for _, found in study.page.elements for key in ("src", "href") if key in found]
    assert len(addresses) > 50 and all(address.startswith("data:") for address in addresses)


def test_users_text_stays_text(study):
    assert not {"b", "i", "u"} & {tag for tag, _ in study.page.elements}
    for text in (TITLE, *CLASSES, "<u>source photos</u>"):
        assert text in study.page.text
    assert study.table("evaluate/images.csv")[0]["image"] == "'=A1.png"
    assert study.table("report/tables/training.csv")[0]["Model"] == "'007"


def test_chart_labels_are_never_read_as_mathematics():
    with mpl.rc_context({"svg.fonttype": "none"}):
        svg = line_chart({"_$x^2$ <b>": ([0, 1], [1, 2])}, ["_$x^2$ <b>"], "steps", "dB").decode()
    assert ">_$x^2$ &lt;b&gt;</text>" in svg


def test_the_page_shows_the_steps_figures(study):
    scores, model = study.metrics["evaluate"]["007"], study.models["007"]
    row = f"007 32 {scores['psnr']:.2f} {scores['ssim']:.4f} not measured {scores['float16_psnr']:.2f}"
    assert f"{row} {model.parameter_count:,} 12.5" in study.page.text
    headline = (
        f"One pass {scores['psnr']:.2f} dB 007, from 32 numbers an image PCA 32 {scores['pca_psnr']:.2f} dB"
    )
    assert headline in study.page.text
    assert f"{study.metrics['superres']['sr']['x2_gain']:+.2f} dB against bicubic" in study.page.text
    for words in ("on the fitted pixels", "lpips.backbone is none", study.data.manifest.content_hash):
        assert words in study.page.text


def test_the_files_beside_the_page_hold_the_same_figures(study):
    for step in ("evaluate", "refine", "probe", "superres"):
        assert study.metrics[step]
        for name, figures in study.metrics[step].items():
            assert study.metrics["report"][name][step] == figures
    table = study.table("report/tables/reconstruction.csv")
    assert [row["Method"] for row in table] == [
        "'007",
        "PCA 32",
        "thumbnail 4x4",
        "b",
        "PCA 8",
        "thumbnail 2x2",
    ]
    assert float(table[3]["PSNR (dB)"]) == study.metrics["evaluate"]["b"]["psnr"]
    links = {found["download"]: found["href"] for tag, found in study.page.elements if tag == "a"}
    for path in (study.folder / "report" / "tables").iterdir():
        assert base64.b64decode(links[path.name].partition(",")[2]) == path.read_bytes()
    first = {"model": "007", "step": "2", "seconds": "12.5", "loss": "-3.0", "validation_psnr": "21.0"}
    assert study.table("report/plots/training.csv")[0] == first
    assert (
        float(study.table("report/plots/refinement.csv")[-1]["psnr"]) == study.metrics["refine"]["b"]["psnr"]
    )
    assert [path.name for path in study.published] == [
        "index.html",
        "metrics.json",
        "pictures",
        "plots",
        "tables",
    ]


def test_a_models_picture_starts_with_the_true_images(study):
    for path in ("b/reconstruction.png", "sr/x4-16px.png"):
        sheet = read_picture(study.folder / "report" / "pictures" / path).pixels
        np.testing.assert_array_equal(sheet[25:185:10, 3:163:10], study.data.images("test")[0])


def test_tiny_dark_grey_unlabelled_data_gives_a_report_that_says_what_is_missing(make_model, tmp_path):
    images = smooth_images(4, 8, 1, np.uint16) // 16
    study = reported(Study(make_model, write_data(tmp_path / "data", images[1:], images[:1]), {"a": LOCAL}))
    for words in (
        "SSIM was not measured",
        "no labels",
        "no model with the task",
        "times brighter",
        "at most 2",
    ):
        assert words in study.page.text
    assert "ssim" not in study.metrics["report"]["a"]["evaluate"]


def test_error_maps_share_one_scale():
    truth = np.full((1, 2, 2, 1), 0.5, np.float32)
    samples = {
        "true image": truth,
        "exact": truth,
        "near": truth + 0.05,
        "far": truth - 0.2,
        "farther": truth * 0,
    }
    strips = make_gallery(samples, list(samples)[1:]).strips
    exact, near, far, farther = (int(strips[name].errors[0].pixels.sum()) for name in list(samples)[1:])
    assert exact < near < far == farther


def test_the_report_needs_no_torch():
    check = "import sys, hyperinr.steps.report; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
