from pathlib import Path

import pytest

from hyperinr.errors import HyperinrError
from hyperinr.tracking.publishing import PUBLICATION, publish, try_publish
from hyperinr.training.record import TrainingRecord
from tests.tracking.helpers import closed_address, curve, runs_of, write_report


def test_each_run_gets_its_figures_pictures_and_report_once(client, smoke_settings, smoke_models, tmp_path):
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
        assert (artifacts / "report" / "index.html").read_text() == "<p>0.75</p>"
        assert [path.name for path in (artifacts / "pictures").iterdir()] == [f"{name}.png"]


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
