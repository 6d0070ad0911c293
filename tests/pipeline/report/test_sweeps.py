"""Sweeps in the report: through the real studies, and through a plugin's whose figures are made up."""

import csv
import json
import re
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hyperinr.metrics.intervals import Capped, Estimate, estimate, p_value
from hyperinr.pipeline.params import Settings
from hyperinr.pipeline.report import sweeps
from hyperinr.studies.page.charts import Chart, mean_curve
from hyperinr.studies.page.groups import budget_notes
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import show
from hyperinr.studies.results import PlainResults
from hyperinr.studies.study import Study as Plugin
from hyperinr.training.record import Origin, TrainingRecord
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import Study

SEEDS = {"steps": 2, "seed": [0, 1, 2]}


@pytest.fixture(scope="module")
def study(make_model, tmp_path_factory):
    images = smooth_images(44, 16)
    data = write_data(tmp_path_factory.mktemp("sweep") / "data", images[4:], images[:4])
    models = {"a": {"latent": [1, 2], "patch": 4, "train": SEEDS}}
    study = Study(make_model, data, models, refine={"steps": 1, "images": 2}, probe=False, fit=False)
    scores = [30, 10, 11, 20, 21, 22]  # the best seed misleads
    for name, psnr in zip(sorted(study.models), scores, strict=True):
        study.amend(name, best_psnr=psnr)
    study.report()
    return study


def test_seeds_become_one_row_with_their_interval(study):
    rows = study.table("report/tables/reconstruction.csv")
    psnr = [study.metrics["evaluate"][f"a-latent2-seed{seed}"]["psnr"] for seed in range(3)]
    low, high = stats.t.interval(0.95, 2, np.mean(psnr), stats.sem(psnr))
    assert [
        (row["Method"], row["latent"], row["Seeds"]) for row in rows if "PCA" in row["Method"] or row["Seeds"]
    ] == [
        ("a", "1", "3"),
        ("PCA 16", "", ""),
        ("a", "2", "3"),
        ("PCA 32", "", ""),
    ]
    found = float(rows[3]["PSNR (dB)"]), float(rows[3]["PSNR (dB) ± 95%"])
    assert found == pytest.approx((np.mean(psnr), (high - low) / 2), abs=1e-4) and "train.seed" not in rows[3]
    latex = (study.folder / "report" / "tables" / "reconstruction.tex").read_text()
    assert "a & 2 & {:.2f} $\\pm$ {:.2f} & ".format(*found) in latex
    runs = [row for row in study.table("report/tables/reconstruction-runs.csv") if row["latent"] == "2"]
    assert [(row["train.seed"], float(row["PSNR (dB)"])) for row in runs] == [*zip("012", psnr, strict=True)]
    assert (
        "One pass {:.2f} ± {:.2f} dB Best on validation: a, latent=2, mean of 3 seeds".format(*found)
        in study.page.text
    )
    metrics = json.loads((study.folder / "report" / "metrics.json").read_bytes())
    assert list(metrics) == ["a, latent=1", "a, latent=2"]
    assert metrics["a, latent=2"]["evaluate"]["psnr"] == pytest.approx(np.mean(psnr), abs=1e-5)


def test_the_latex_is_narrow_and_says_what_its_intervals_are(study):
    comment, _, _, head, *_ = (study.folder / "report/tables/reconstruction.tex").read_text().splitlines()
    titles = "Method & latent & PSNR (dB) & Over PCA (dB) & Numbers kept & SSIM & Parameters"
    assert head == titles + r" & Training (s) & Seeds \\"
    assert "means over seeds, ± their 95% interval" in comment
    assert "before training" in (study.folder / "report/tables/training.tex").read_text()


def test_a_margin_over_pca_is_set_beside_what_training_added_and_how_little_pca_saw(study):
    assert "added by training, on validation +4.00 ± 2.48 dB" in study.page.text
    assert "32 components from only 40 images, so it is a weak baseline" in study.page.text


def test_one_gallery_and_one_pair_of_refinement_charts_stand_for_a_sweep(study):
    alts = [found["alt"] for tag, found in study.page.elements if tag == "img"]
    assert {alt.partition(",")[0] for alt in alts if alt.startswith("a-")} == {"a-latent2-seed0"}
    assert [alt for alt in alts if "equal time" in alt] == ["Line chart: a, latent=2: at equal time"]
    assert (study.folder / "report" / "charts" / "reconstruction-psnr-against-latent.pdf").is_file()


class Made(Plugin):
    name = "made"
    baselines: ClassVar = {"floor": "PCA"}


@pytest.fixture
def swept(tmp_path, monkeypatch):
    """Reports a plugin's figures, which are a function of each model's settings."""
    charts = []
    monkeypatch.setattr(Chart, "save", lambda chart, svg, pdf: (charts.append(chart), svg.touch()))

    def report(models, figures):
        settings = Settings.model_validate({"models": models})
        fixed = dict.fromkeys(["fingerprint", "data_hash", "code_hash", "device"], "x")
        fixed |= dict.fromkeys(["parameters", "threads", "processes"], 1)
        records = {
            name: TrainingRecord(name=name, settings=one, **fixed) for name, one in settings.models.items()
        }
        page = Page(
            None, records, tmp_path, tmp_path, "made", {name: settings.sweep_of(name) for name in records}
        )
        rows = {name: figures(name, model) for name, model in settings.models.items()}
        sweeps.add_sweep(Made(), PlainResults.model_construct(rows=rows), page)
        page.charts = charts
        page.files = {
            path.name: path.read_text("utf-8-sig").splitlines() for path in tmp_path.glob("tables/*")
        }
        page.gaps = [line.split(" & ") for line in page.files.get("made-differences.tex", [])[5:-2]]
        return page

    return report


def test_a_plugins_figure_is_drawn_against_the_swept_number_beside_its_baseline(swept):
    page = swept(
        {"a": {"latent": [8, 2, 4], "dense": [True, False], "train": SEEDS}},
        lambda _, model: {"score": model.latent + model.dense + model.train.seed, "floor": model.latent / 2},
    )
    [chart] = page.charts
    assert chart.curves == {
        "a, dense=yes": ([2, 4, 8], [4, 6, 10]),
        "a, dense=no": ([2, 4, 8], [3, 5, 9]),
        "PCA": ([2, 4, 8], [1, 2, 4]),
    }
    assert chart.curves["a, dense=yes"][1][0].margin == pytest.approx(4.3027 / 3**0.5, abs=1e-3)
    assert len(page.files["made.csv"]) == 1 + 6 and len(page.files["made-runs.csv"]) == 1 + 18
    assert (
        "train.seed" in page.files["made-runs.csv"][0]
        and "train.seed" not in page.files["made-differences.csv"][0]
    )
    assert len(page.gaps) == 3 + 2 * 2  # dense at each latent, and neighbouring latents
    assert [row[3] for row in page.gaps if row[2] == "yes"][-2:] == ["latent=4", "latent=2"]  # the smaller
    assert page.files["made.csv"][1].startswith("a,8,yes,")


def test_a_model_beside_a_sweep_meets_it_at_its_own_setting_and_other_differences_are_named(swept):
    page = swept(
        {"a": {"latent": [2, 4, 8], "train": SEEDS}, "b": {"latent": 4, "train": SEEDS | {"hold": 0.5}}},
        lambda _, model: {"score": model.latent + model.train.hold},
    )
    [row] = [row for row in csv.DictReader(page.files["made-differences.csv"]) if row["Model"] == "b"]
    found = [row[key] for key in ("latent", "Against", "Difference", "Settings that differ")]
    assert found == ["4", "a, latent=4", "0.5", "train.hold"]
    assert page.charts[0].curves["b"] == ([4], [4.5])


def test_two_layouts_meet_at_one_size_of_the_whole_latent(swept, monkeypatch):
    monkeypatch.setattr(Made, "sweep_axes", {"latent": ("size", "numbers")})
    monkeypatch.setattr(Made, "headlines", {"score": ""})
    page = swept(
        {"a": {"latent": [2, 8], "train": SEEDS}, "b": {"layout": "global", "latent": 8, "train": SEEDS}},
        lambda name, model: {"score": 1, "size": model.latent * (4 if name[0] == "a" else 1)},
    )
    assert [row[2] for row in page.gaps if row[0] == "b"] == ["a, latent=2"]


def test_a_figure_that_only_one_setting_has_gets_no_chart(swept):
    page = swept({"a": {"latent": [2, 4], "train": SEEDS}}, lambda _, model: {f"x{model.latent}": 1})
    assert not page.charts


def test_a_fine_tune_has_had_more_than_its_own_steps(swept):
    page = swept({"a": {"train": SEEDS}, "b": {"train": SEEDS}}, lambda *_: {"score": 1})
    page.records["b-seed0"].origin = Origin(source="photos", weights_hash="x")
    [note] = budget_notes(page.groups.values())
    assert "2 steps of 16 images for a; 2 steps of 16 images on top of photos for b" in note


def test_only_a_gap_beyond_the_seeds_noise_is_real(swept):
    scores = {"a": [10, 20, 30], "b": [11, 21.01, 31.02], "c": [5, 40, 30]}
    page = swept(
        {name: {"train": SEEDS} for name in scores},
        lambda name, model: {"score": scores[name[0]][model.train.seed]},
    )
    assert [(row[0], row[1], row[3], row[4]) for row in page.gaps] == [
        ("b", "a", r"+1.010 $\pm$ 0.025", "real"),
        ("c", "a", r"+5.000 $\pm$ 32.862", "within noise"),
        ("c", "b", r"+3.990 $\pm$ 32.857", "within noise"),
    ]


def test_a_gap_that_one_of_many_comparisons_could_owe_to_chance_is_doubtful(swept):
    scores = {"a": [0, 0, 0], "b": [0.7, 1, 1.3], "c": [9, -9, 0], "d": [-9, 0, 9]}  # p is 0.029
    page = swept(
        {name: {"train": SEEDS} for name in scores},
        lambda name, model: {"score": scores[name[0]][model.train.seed]},
    )
    assert page.gaps[0][4] == "doubtful"


def test_one_seed_proves_nothing_and_unequal_budgets_are_named(swept):
    page = swept({"a": {"train": {"steps": [10, 20]}}}, lambda _, model: {"score": model.train.steps})
    assert page.gaps[0][1:] == ["20", "train.steps=10", "score", "+10.000", "untested", "1", r"differ \\"]
    [note] = budget_notes(page.groups.values())
    assert "10 steps of 16 images for a; 20 steps of 16 images for a" in note


@pytest.mark.parametrize("odd", [None, Capped(100, 7)])
def test_a_failed_or_capped_seed_gives_no_difference(swept, odd):
    page = swept(
        {name: {"train": SEEDS} for name in "ab"},
        lambda name, model: {"score": odd if name == "b-seed1" else 50 + model.train.seed},
    )
    assert not page.gaps and page.files["made.csv"][2] == ("b,≥ 67.33,,3" if odd else "b,,,3")


def test_a_swept_section_is_named_by_its_kind(swept):
    kinds = [{"kind": "siren"}, {"kind": "relu", "depth": 2}]
    page = swept({"a": {"backbone": kinds, "train": SEEDS}}, lambda *_: {"score": 1})
    assert page.gaps[0][1:3] == ["relu (depth 2)", "backbone=siren"] and not page.charts


def test_users_text_stays_text_in_latex_and_in_file_names(tmp_path):
    page = Page(None, {}, tmp_path, tmp_path)
    page.table("../x", {"a_b & c": "", "n": ".1%"}, [["[1] \\input{x}\n~^#$<", -0.5]], "one\n\\two")
    lines = (tmp_path / "tables" / "x.tex").read_text().splitlines()
    assert lines[0].startswith("%") and lines[0].endswith("one \\two") and lines[3] == r"a\_b \& c & n \\"
    assert (
        lines[5]
        == r"{[}1{]} \textbackslash{}input\{x\} \textasciitilde{}\textasciicircum{}\#\$$<$ & $-$50.0\% \\"
    )
    assert re.fullmatch(r"\\begin\{tabular\}\{lr\}", lines[1])


@given(st.lists(st.integers(-99, 99), min_size=2, max_size=9).filter(lambda values: len(set(values)) > 1))
def test_intervals_and_tests_are_students(values):
    test, found = stats.ttest_1samp(values, 0), estimate(values)
    assert (found - found.margin, found + found.margin) == pytest.approx(tuple(test.confidence_interval()))
    assert p_value(values) == pytest.approx(test.pvalue)


def test_seeds_that_agree_do_not_hide_the_interval_over_images():
    assert show(estimate([Estimate(1, 0.5), Estimate(1, 0.3)]), ".2f") == "1.00 ± 0.40"
    assert show(estimate([Capped(100, 3), Capped(100, 5)]), ".2f") == "exact after 5 steps"


def test_curves_of_other_lengths_are_averaged_where_all_exist():
    assert mean_curve([([0, 2, 4], [0, 2, 4]), ([0, 1, 3], [2, 3, 5])]) == ([0, 1, 3], [1, 2, 4])
