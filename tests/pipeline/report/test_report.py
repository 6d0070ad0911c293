import base64
import json

import matplotlib as mpl
import numpy as np
import pytest

from hyperinr.io.images.reading import read_picture
from hyperinr.metrics.scores import BICUBIC, TRUE_IMAGE
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.report import frame
from hyperinr.pipeline.steps import run_step
from hyperinr.studies.evaluate.section import make_gallery
from hyperinr.studies.page.charts import Chart
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import METHOD, Column, Table
from hyperinr.studies.results import read_samples
from hyperinr.studies.superres import SuperresResults
from hyperinr.studies.superres.section import make_crops
from hyperinr.training.record import TrainingRecord
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, GLOBAL, LOCAL, ParsedPage, Study
from tests.system import processes

STUDY = "single-image study"
TITLE = "Cats & <b>dogs</b>, {{ 1 + 1 }}"
CLASSES = ["<i>猫</i>", 'a "dog"']


def reported(study):
    study.report()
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


def test_the_page_loads_nothing(study):
    assert not {"script", "link", "iframe"} & {tag for tag, _ in study.page.elements}
    addresses = [found[key] for _, found in study.page.elements for key in ("src", "href") if key in found]
    assert len(addresses) > 50 and all(address.startswith(("data:", "#", "charts/")) for address in addresses)


def test_users_text_stays_text(study):
    assert not {"b", "i", "u"} & {tag for tag, _ in study.page.elements}
    for text in (TITLE, *CLASSES, "<u>source photos</u>"):
        assert text in study.page.text
    assert study.table("evaluate/images.csv")[0]["image"] == "'=A1.png"
    assert study.table("report/tables/training.csv")[0]["Model"] == "'007"


def test_chart_labels_are_never_read_as_mathematics(tmp_path):
    chart = Chart({"_$x^2$ <b>": ([0, 1], [1, 2])}, {"_$x^2$ <b>": (0, 0)}, "steps", "dB")
    with mpl.rc_context({"svg.fonttype": "none"}):
        chart.save(tmp_path / "a.svg", tmp_path / "a.pdf")
    assert ">_$x^2$ &lt;b&gt;</text>" in (tmp_path / "a.svg").read_text()


def test_every_chart_is_linked_as_pdf_and_svg(study):
    links = {
        found["href"] for tag, found in study.page.elements if found.get("href", "").startswith("charts/")
    }
    charts = [found for _, found in study.page.elements if found.get("alt", "").startswith("Line chart")]
    assert len(links) == 2 * len(charts) > 10
    for link in links:
        content = (study.folder / "report" / link).read_bytes()
        assert content.startswith(b"%PDF" if link.endswith(".pdf") else b"<?xml") and b"/Type3" not in content


def test_the_page_shows_the_steps_figures(study):
    scores, model = study.metrics["evaluate"]["007"], study.models["007"]
    psnr, pca = scores["psnr"], scores["pca_psnr"]
    row = f"007 {psnr:.2f} {psnr - pca:+.2f} 32 {scores['ssim']:.4f} not measured 21.00 17.00"
    assert f"{row} {scores['float16_psnr']:.2f} {model.parameter_count:,} 12.5" in study.page.text
    assert f"over PCA 32 ({pca:.2f}) {psnr - pca:+.2f} dB" in study.page.text
    enlarged = study.metrics["superres"]["sr"]
    assert (
        f"over bicubic ({enlarged['x2_bicubic_psnr']:.2f}) {enlarged['x2_gain']:+.2f} dB" in study.page.text
    )
    assert "budgets" not in study.page.text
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
    assert (table[3]["layout"], table[3]["latent"], table[4]["latent"]) == ("global", "8", "")
    links = {found["download"]: found["href"] for _, found in study.page.elements if "download" in found}
    assert {name[:-4] for name in links if name.endswith(".csv")} == {
        name[:-4] for name in links if ".tex" in name
    }
    for path in (study.folder / "report" / "tables").iterdir():
        assert base64.b64decode(links[path.name].partition(",")[2]) == path.read_bytes()
    first = {"model": "007", "step": "2", "seconds": "12.5", "loss": "-3.0", "validation_psnr": "21.0"}
    assert study.table("report/plots/training.csv")[0] == first
    assert (
        float(study.table("report/plots/refinement.csv")[-1]["psnr"]) == study.metrics["refine"]["b"]["psnr"]
    )
    assert [path.name for path in study.published] == [
        "charts",
        "figures.json",
        "index.html",
        "metrics.json",
        "pictures",
        "plots",
        "tables",
    ]


def test_a_models_picture_starts_with_the_true_images(study):
    worst = study.table("evaluate/images.csv")[:8]
    worst = np.reshape([float(row["psnr"]) for row in worst], (2, 4)).sum(0).argmin()
    enlarged = [row for row in study.table("superres/images.csv") if row["scale"] == "4" and row["side"]]
    lowest = np.argmin([float(row["psnr"]) for row in enlarged[:4]])
    for path, left, row in (("b/reconstruction.png", 3 * 166, worst), ("sr/x4-16px.png", 3 * 166, lowest)):
        sheet = read_picture(study.folder / "report" / "pictures" / path).pixels
        np.testing.assert_array_equal(
            sheet[25:185:10, left + 3 : left + 163 : 10], study.data.images("test")[row]
        )


def test_the_page_compares_refinement_methods_and_real_files(study):
    refined, enlarged = study.metrics["refine"]["b"], study.metrics["superres"]["sr"]
    ours, adam = refined["compared_psnr"], refined["adam_psnr_at_equal_seconds"]
    assert f"b {ours:.2f} {adam:.2f} {ours - adam:+.2f} {refined['between_psnr']:.2f}" in study.page.text
    curves = study.table("report/plots/refinement-methods.csv")
    last = [row for row in curves if (row["model"], row["method"], row["start"]) == ("b", "adam", "base")][-1]
    assert study.table("report/tables/refinement-starts.csv")[1]["Adam, base"] == last["psnr"]
    assert (
        f"sr JPEG, quality 75 {enlarged['real_jpeg75_gain']:+.2f} {enlarged['real_jpeg75_psnr']:.2f}"
        in study.page.text
    )
    assert f"Lanczos filter x4 {enlarged['whole_x4_lanczos_psnr']:.2f}" in study.page.text
    assert "MLflow run run-of-b" in study.page.text and "MLflow did not answer" in study.page.text


def test_the_single_image_study_reaches_the_page_and_the_files(study):
    assert "SIREN 30.00 21.00 22.00 29.00 7 2.00e-03 3.00e-09 1,234 1.5" in study.page.text
    assert "Single image 50.00 dB" in study.page.text and "held out 21.00 dB" in study.page.text
    assert study.table("report/tables/single-image.csv")[0]["Sobel MSE"] == "3e-09"
    figures = study.metrics["report"][STUDY]
    assert (figures["ffsiren_trained_matrix"]["best_psnr"], figures["bicubic"]["enlarged_psnr"]) == (40, 24)
    sheet = read_picture(study.folder / "report" / "pictures" / STUDY / "fits.png").pixels
    crop = read_samples(study.folder / "fit", "fits")[TRUE_IMAGE][0, 4:8, 2:6, 0]
    np.testing.assert_array_equal(sheet[25:185:40, 169:329:40, 0], (255 * crop).round())


def test_the_probe_reaches_the_page_with_its_controls_layers_and_mistakes(study):
    figures = study.metrics["probe"]["b"]
    rows = {
        (row["Model"], row["Features"].split(",")[0]): row for row in study.table("report/tables/probe.csv")
    }
    owners = {"weights": "b", "latent": "b", "untrained": "b", "PCA": "no model", "pixels": "no model"}
    for what, owner in owners.items():
        found = [float(rows[owner, what][title]) for title in ("Accuracy", "95% from", "95% to")]
        expected = [figures[f"{what.lower()}_{name}"] for name in ("accuracy", "low", "high")]
        assert found == pytest.approx(expected, abs=1e-5)
    loss = figures["intact_psnr"] - figures["layer2_ablated_psnr"]
    assert float(study.table("report/tables/probe-layers.csv")[-1]["Loss (dB)"]) == pytest.approx(
        loss, abs=1e-5
    )
    pairs = [row for row in study.table("report/tables/probe-confusion.csv") if row["Model"] == "b"]
    correct = sum(int(row["Images"]) for row in pairs if row["True class"] == row["Named as"])
    assert correct == 4 * figures["weights_accuracy"] and {row["True class"] for row in pairs} == set(CLASSES)


def test_attributes_stand_beside_their_majority_rates(make_model, tmp_path):
    images, labels = smooth_images(60, 8) // 2, np.zeros((60, 2), np.int8)
    labels[::2, 1], labels[::5, 0], labels[0, 1] = 1, 1, -1
    images[::2] += 120
    split = labels[21:], labels[:21]
    data = write_data(
        tmp_path / "data", images[21:], images[:21], labels=split, attributes=["=Hat", "Bright"]
    )
    study = reported(Study(make_model, data, {"a": LOCAL}))
    mean, hat, bright = study.table("report/tables/probe-attributes.csv")
    assert (hat["Attribute"], hat["Commonest answer"]) == ("'=Hat", "0.8")
    assert (bright["From pixels"], bright["Commonest answer"]) == ("1.0", "0.5") and float(bright["a"]) > 0.8
    assert float(mean["a"]) == pytest.approx((float(hat["a"]) + float(bright["a"])) / 2)
    assert "Mean of 2 attributes" in study.page.text and "Bright: no Bright: yes" in study.page.text
    assert "Confusion" not in study.page.text


def test_a_pipeline_without_the_fit_stage_gets_the_rest_of_the_report(study, tmp_path, monkeypatch):
    monkeypatch.setattr(frame, "known_runs", lambda *_: {})
    monkeypatch.setattr(frame, "try_publish", lambda *_: None)
    roles = ("data", "models", "evaluate", "refine", "probe", "superres")

    run_step("report", study.settings, tmp_path / "out", {role: study.folder / role for role in roles})

    text = ParsedPage(tmp_path / "out" / "index.html").text
    assert "Reconstruction in one pass" in text and "Fitting one image" not in text
    expected = {name: figures for name, figures in study.metrics["report"].items() if name != STUDY}
    assert json.loads((tmp_path / "out" / "figures.json").read_bytes()) == expected


def test_a_residual_is_what_the_model_adds_to_bicubic():
    flat = np.full((5, 70, 80, 1), 0.4, np.float32)
    _, residuals = make_crops({TRUE_IMAGE: flat, BICUBIC: flat + 0.1, "a": flat + 0.175}, ["a"])
    np.testing.assert_array_equal([crop.pixels for crop in residuals["a"]], np.full((5, 70, 80, 1), 204))


def test_the_metrics_file_holds_only_what_people_compare(study):
    kept = json.loads((study.folder / "report" / "metrics.json").read_bytes())
    assert {step: list(figures) for step, figures in kept["sr"].items()} == {
        "train": ["validation_psnr"],
        "superres": ["x2_gain", "x4_gain"],
    }
    assert kept["b"]["evaluate"] == {key: study.metrics["evaluate"]["b"][key] for key in ("psnr", "pca_psnr")}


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
    assert not {"ssim", "pca_psnr"} & set(study.metrics["report"]["a"]["evaluate"])
    assert "over PCA" not in study.page.text and "over thumbnail" in study.page.text


@pytest.mark.parametrize("backbone", ["vgg", "alex", "none"])
def test_an_lpips_that_was_also_a_loss_is_marked(study, backbone):
    plain = TrainingRecord.read(study.folder / "models" / "sr")
    record = plain.model_dump()
    record["settings"]["train"]["lpips_weight"] = 0.1
    page = Page(None, {"a": plain, "b": TrainingRecord(**record)}, None, None)
    table = Table("t", [METHOD, Column("LPIPS (VGG)", ".2f")], [["a", 0.2], ["b", 0.1]])
    marked = page.mark_lpips(table, SuperresResults(lpips_backbone=backbone))
    expected = [[], []] if backbone == "none" else [[""], ["favoured: trained on LPIPS (VGG)"]]
    assert [row[2:] for row in marked.rows] == expected


def test_error_maps_share_one_scale():
    truth = np.full((1, 2, 2, 1), 0.5, np.float32)
    samples = {
        "true image": truth,
        "exact": truth,
        "near": truth + 0.05,
        "far": truth - 0.2,
        "farther": truth * 0,
    }
    errors = make_gallery(samples, list(samples)[1:]).errors
    exact, near, far, farther = (int(errors[name][0].pixels.sum()) for name in list(samples)[1:])
    assert exact < near < far == farther


def test_the_demo_trains_the_models_of_a_task_alike():
    models = load_settings(preset_path("demo"), check_models=False).models.values()
    budgets = {(model.task, model.train.steps, model.train.batch_size) for model in models}
    assert len(budgets) == len({model.task for model in models}) < len(models)


def test_the_report_needs_no_torch(study, tmp_path):
    (tmp_path / "params.yaml").write_text(study.settings.model_dump_json())
    roles = ("data", "models", "evaluate", "refine", "probe", "superres", "fit")
    command = ["step", "report", "-o", "out", *(f"--{role}={study.folder / role}" for role in roles)]
    offline = "import hyperinr.pipeline.report.frame as f; f.known_runs = f.try_publish = lambda *_: {}"

    assert not processes.imports_torch(command, tmp_path, offline)
    assert "Fitting one image" in ParsedPage(tmp_path / "out" / "index.html").text
