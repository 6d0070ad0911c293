import json
from pathlib import Path

import pytest

from hyperinr.errors import HyperinrError
from hyperinr.pipeline.tracking.descriptions import NOTE_TAG
from hyperinr.pipeline.tracking.publishing import PUBLICATION, known_runs, publish, try_publish
from hyperinr.training.record import TrainingRecord
from tests.pipeline.tracking.helpers import closed_address, curve, runs_of, write_report

STUDY = "single-image study"


def test_each_run_gets_its_own_once_and_the_report_is_stored_once(
    client, smoke_settings, smoke_models, tmp_path
):
    report = write_report(tmp_path / "reports", smoke_settings.models)
    run_ids = publish(smoke_settings, smoke_models, report)
    uploads = {path: path.stat().st_mtime_ns for path in Path("mlruns").rglob("*.*")}
    assert publish(smoke_settings, smoke_models, report) == run_ids
    assert {path: path.stat().st_mtime_ns for path in Path("mlruns").rglob("*.*")} == uploads

    write_report(report, smoke_settings.models, accuracy=0.75)
    publish(smoke_settings, smoke_models, report)
    runs = runs_of(client, smoke_settings.project)
    assert [run.info.run_name for run in runs] == list(smoke_settings.models)
    for run in runs:
        name = run.info.run_name
        history = TrainingRecord.read(smoke_models / name).history
        assert curve(client, run, "loss") == [(point.step, point.loss) for point in history]
        assert curve(client, run, "evaluate/psnr") == [(0, 21.5)]
        assert run.data.metrics["probe/accuracy"] == 0.75
        artifacts = Path("mlruns", smoke_settings.project, run.info.run_id, "artifacts")
        assert [path.name for path in (artifacts / "pictures").iterdir()] == [f"{name}.png"]
        (score,) = run.inputs.dataset_inputs
        assert score.dataset.name == f"validation: {run.data.metrics['best_validation_psnr']:.2f} dB"
    assert [path.read_text() for path in Path("mlruns").rglob("index.html")] == ["<p>0.75</p>"]


def test_a_run_explains_its_figures_and_keeps_an_edited_description(
    client, smoke_settings, smoke_models, tmp_path
):
    report = write_report(tmp_path / "reports", smoke_settings.models)
    (report / ".step").touch()
    run_id = publish(smoke_settings, smoke_models, report)["global-relu"]
    note = client.get_run(run_id).data.tags[NOTE_TAG]
    assert "global layout and the relu backbone" in note
    assert "`evaluate/psnr`" in note and "superres" not in note
    (first,) = runs_of(client, smoke_settings.project, reports=True)
    uploaded = [file.path for file in client.list_artifacts(first.info.run_id, "report")]
    assert uploaded == ["report/figures.json", "report/index.html"]
    assert f"/runs/{first.info.run_id}/artifacts/report/index.html" in note

    client.set_tag(run_id, NOTE_TAG, f"{note} Mine.")
    fewer = smoke_settings.model_copy(
        update={"models": {"global-relu": smoke_settings.models["global-relu"]}}
    )
    publish(fewer, smoke_models, write_report(report, fewer.models, accuracy=0.75))
    _, second = runs_of(client, smoke_settings.project, reports=True)
    moved = note.replace(first.info.run_id, second.info.run_id)
    assert client.get_run(run_id).data.tags[NOTE_TAG] == f"{moved} Mine."
    assert sorted(path.read_text() for path in Path("mlruns").rglob("*.html")) == [
        "<p>0.5</p>",
        "<p>0.75</p>",
    ]


def test_the_single_image_study_gets_a_run_for_each_result(client, smoke_settings, smoke_models, tmp_path):
    report = write_report(tmp_path / "reports", [STUDY])
    for psnr, seconds in [(30, 1), (30, 2), (31, 3)]:
        figures = {STUDY: {"siren": {"psnr": psnr, "seconds": seconds}}}
        (report / "figures.json").write_text(json.dumps(figures))
        assert list(publish(smoke_settings, smoke_models, report)) == list(smoke_settings.models)
    runs = [run for run in runs_of(client, smoke_settings.project) if run.info.run_name == STUDY]
    assert [(run.info.status, run.data.metrics) for run in runs] == [
        ("FINISHED", {"siren/psnr": 30, "siren/seconds": 2}),
        ("FINISHED", {"siren/psnr": 31, "siren/seconds": 3}),
    ]
    assert len(client.list_artifacts(runs[0].info.run_id, "pictures")) == 1


def test_the_report_names_the_runs_that_it_is_published_to(
    client, smoke_settings, smoke_models, tmp_path, monkeypatch
):
    records = {name: TrainingRecord.read(smoke_models / name) for name in smoke_settings.models}
    named = known_runs(smoke_settings, records)
    assert named == publish(smoke_settings, smoke_models, write_report(tmp_path / "reports", records))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{closed_address()}")
    assert known_runs(smoke_settings, records) == {}


def test_the_publication_file_changes_only_with_something_left_to_publish(
    client, smoke_settings, smoke_models, tmp_path, monkeypatch
):
    def publication(accuracy):
        report = write_report(tmp_path / "reports", smoke_settings.models, accuracy)
        try_publish(smoke_settings, smoke_models, report)
        return (report / PUBLICATION).read_text()

    published = {publication(0.1), publication(0.2)}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{closed_address()}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    assert len(published) == 1
    assert len({*published, publication(0.3), publication(0.4)}) == 3
    with pytest.raises(HyperinrError, match="refused"):
        publish(smoke_settings, smoke_models, tmp_path / "reports")
