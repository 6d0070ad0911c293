import importlib
import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

# Set before any library reads them: no test calls out, and results repeat at one thread.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_SECRET_ACCESS_KEY="testing",
    DVC_NO_ANALYTICS="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    OMP_NUM_THREADS="1",
)
os.environ.pop("MLFLOW_TRACKING_URI", None)
# DVC logs for good to the stdout of its first import, which must not be one that a test's capsys then closes.
importlib.import_module("dvc")

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=25
)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Public test files, which are kept beside the checkout and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test files are not here")
    return folder


@pytest.fixture(scope="session")
def smoke_settings():
    from hyperinr.pipeline.params import load_settings, preset_path

    return load_settings(preset_path("smoke"))


@pytest.fixture(scope="session")
def smoke_data(smoke_settings, tmp_path_factory):
    from hyperinr.pipeline.steps import run_step

    folder = tmp_path_factory.mktemp("smoke") / "data"
    run_step("prepare", smoke_settings, folder)
    return folder


@pytest.fixture(scope="session")
def smoke_models(smoke_settings, smoke_data, tmp_path_factory):
    from hyperinr.data.prepared import PreparedData
    from hyperinr.models.folder import save_model
    from hyperinr.training.loop import train

    folder, data = tmp_path_factory.mktemp("models"), PreparedData.open(smoke_data)
    for name, settings in smoke_settings.models.items():
        model, record = train(name, settings, data, code_hash="test", checkpoints=None, device="cpu")
        save_model(model, folder / name)
        record.write(folder / name)
    return folder


@pytest.fixture(scope="session")
def make_model():
    """Builds a small untrained model in which every weight matters."""
    import torch

    from hyperinr.models.architecture import Architecture

    def make(*, channels=3, image_size=(32, 32), seed=0, **fields):
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.manual_seed(seed)
            model = Architecture.parse({"width": 8, "blocks": 2, **fields}, strict=False).build(
                channels, image_size
            )
            for name, parameter in model.named_parameters():
                if not name.startswith(("base.", "zoom")) and not name.endswith("components"):
                    parameter += 0.03 * torch.randn_like(parameter)
        return model.requires_grad_(False).eval()

    return make
