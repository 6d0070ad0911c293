"""The package as users get it: installed into a clean environment, and used outside the checkout."""

import json
import os
import re
import shutil
import sys
import venv
from importlib import metadata
from pathlib import Path

import pytest
from PIL import Image

from tests.data.folders import fill, numbered
from tests.system import processes

pytestmark = pytest.mark.system

CHECKOUT = Path(__file__).parents[2]


class CleanEnvironment:
    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        venv.create(self.bin.parent, symlinks=True)

    def borrow_torch(self):
        """Link this environment's torch and CUDA, whose gigabytes take minutes to unpack."""
        (packages,) = self.bin.parent.glob("lib/*/site-packages")
        borrowed = {
            Path(one.locate_file(file.parts[0]))
            for one in metadata.distributions()
            if re.fullmatch(r"torch|triton|(nvidia|cuda)[-_].*", one.name)
            for file in one.files
            if file.parts[0] != ".."
        }
        for path in borrowed:
            (packages / path.name).symlink_to(path)

    def install(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        processes.run(
            [*pip, "install", "--quiet", "--no-compile", "-c", CHECKOUT / "constraints.txt", *arguments]
        )

    def run(self, line, *, cwd=".", check=True):
        program, *arguments = line.split()
        variables = {
            "PATH": f"{self.bin}{os.pathsep}{Path(processes.program('git')).parent}{os.pathsep}{os.defpath}",
            "PYTHONPATH": "",
            "PYTHONDONTWRITEBYTECODE": "",  # pip compiled nothing, so keep what the first import compiles
        }
        return processes.run(
            [str(self.bin / program), *arguments], cwd=self.folder / cwd, env=variables, check=check
        )


@pytest.fixture
def clean(tmp_path):
    yield CleanEnvironment(tmp_path)
    shutil.rmtree(tmp_path / "venv")  # a gigabyte


def copy_checkout(folder):
    listing = processes.run(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=CHECKOUT
    )
    for name in listing.stdout.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)


def commit_everything(folder):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*settings, "commit", "-m", "Start"]):
        processes.run(["git", *arguments], cwd=folder)


def test_from_a_bare_wheel_to_a_whole_pipeline_and_an_upgrade_from_git(clean, tmp_path):
    """One test, since each stage builds on an install that takes minutes."""
    source = tmp_path / "source"
    copy_checkout(source)
    processes.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, source])
    (wheel,) = tmp_path.glob("*.whl")
    fill(tmp_path / "photos", [*numbered(15, "cat/"), *numbered(15, "dog/")], height=48, width=64)
    (tmp_path / "photos/cat/broken.jpg").write_text("<html>")

    clean.borrow_torch()
    clean.install(wheel)
    clean.run("hyperinr train photos -o model --preset smoke")
    clean.run("hyperinr encode photos/cat/0.png -o cat.inr --model model")
    clean.run("hyperinr render cat.inr -o cat.png --scale 2")
    with Image.open(tmp_path / "cat.png") as picture:
        assert picture.size == (128, 96)
    for line, extra in {
        "hyperinr init project --data photos": "pipeline",
        "hyperinr train s3://bucket/photos -o other": "s3",
        "hyperinr info models:/name@champion": "mlflow",
    }.items():
        refusal = clean.run(line, check=False)
        assert refusal.returncode == 1 and f"pip install '.[{extra}]'" in refusal.stdout, refusal.stdout
        assert "Traceback" not in refusal.stdout

    clean.install(f"{wheel}[pipeline]")  # all that `make run` installs
    clean.run("hyperinr init project --data photos --preset smoke")
    clean.run("dvc repro", cwd="project")
    project = tmp_path / "project"
    manifest = json.loads((project / "outputs/data/manifest.json").read_text())
    assert (manifest["classes"], manifest["skipped"]) == (["cat", "dog"], {"unreadable": 1})
    metrics = json.loads((project / "reports/figures.json").read_text())
    assert metrics["local-siren"]["evaluate"]["psnr"] > 5 and metrics["local-siren"]["probe"]
    assert "local-siren" in (project / "reports/index.html").read_text()
    clean.install(f"{wheel}[kubeflow]")
    clean.run("python pipeline.py compile -o compiled.yaml", cwd="project")
    assert "comp-train" in (project / "compiled.yaml").read_text()

    with (source / "src/hyperinr/pipeline/report/frame.py").open("a") as code:
        code.write("# A later release.\n")
    commit_everything(source)
    clean.install("--force-reinstall", "--no-deps", f"git+{source.as_uri()}")
    clean.run("hyperinr init project --data photos --preset smoke")  # fails if it would write other files
    clean.run("dvc repro code", cwd="project")
    assert set(json.loads(clean.run("dvc status --json", cwd="project").stdout)) == {
        "source",
        "code",
        "report",
        "register",
    }
