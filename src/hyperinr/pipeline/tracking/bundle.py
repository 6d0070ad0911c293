"""A model folder as an MLflow model, which `mlflow models serve` can run. Nothing in it is pickled."""

import shutil
import zipfile
from importlib import metadata
from pathlib import Path

from hyperinr.models.architecture import Architecture
from hyperinr.models.files import MODEL_FILE, RECORD_FILE
from hyperinr.pipeline.imports import is_built_in, modules_of, plugin_files
from hyperinr.training.record import TrainingRecord

PACKAGE = Path(__file__).parents[2]
MODEL_FOLDER = "artifacts/model"  # where MLflow puts the artifact named below


def save_bundle(model_folder: Path, scratch: Path) -> Path:
    """Build the MLflow model under `scratch`, and return its folder."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    model, code, bundle = scratch / "model", scratch / "hyperinr.zip", scratch / "bundle"
    model.mkdir()
    for name in MODEL_FILE, RECORD_FILE:  # without the start and the champion that a fine-tune keeps
        shutil.copyfile(model_folder / name, model / name)
    settings = TrainingRecord.read(model).settings.model_dump(exclude={"train"})
    plugins = plugins_of(Architecture.parse(settings, strict=False))
    files = plugin_files(plugins)
    with zipfile.ZipFile(code, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(PACKAGE.rglob("*.py")):
            archive.write(path, path.relative_to(PACKAGE.parent))
        for folder in sorted({folder for name in files for folder in Path(name).parents[:-1]}):
            archive.mkdir(folder.as_posix())  # or a package without __init__.py is not found
        for name, path in sorted(files.items()):
            archive.write(path, name)
    mlflow.pyfunc.save_model(
        str(bundle),
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"model": str(model), "code": str(code)},
        model_config={"plugins": plugins},
        # With a schema for the inputs, MLflow would drop a mistyped key before the model sees it.
        signature=ModelSignature(outputs=Schema([ColSpec("string", "image")])),
        pip_requirements=_requirements(),
    )
    return bundle


def plugins_of(architecture: Architecture) -> list[str]:
    """The modules to import before a model loads."""
    modules = modules_of([architecture.hypernetwork, type(architecture.task), type(architecture.backbone)])
    return sorted(name for name in modules if not is_built_in(name))


def _requirements() -> list[str]:
    """Installed versions of what hyperinr needs. It travels as code, so no index is asked for its name."""
    from packaging.requirements import Requirement
    from packaging.version import Version

    needed = [Requirement(line) for line in metadata.requires("hyperinr") or ()]
    names = [need.name for need in needed if not need.marker or need.marker.evaluate({"extra": ""})]
    return [f"{name}=={Version(metadata.version(name)).public}" for name in names]
