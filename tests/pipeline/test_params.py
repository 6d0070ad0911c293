from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.errors import UsageError
from hyperinr.pipeline.params import load_settings, preset_names, preset_path, read_tree

SMOKE = preset_path("smoke")


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_has_the_keys_that_dvc_and_the_documented_experiment_need(name):
    tree = read_tree(preset_path(name))

    probe = load_settings(preset_path(name)).chosen_studies().get("probe")
    assert probe is None or probe.max_features == tree["probe"]["max_features"]
    assert tree["data"]


def test_a_params_file_of_the_first_release_runs_the_same_five_studies():
    settings = load_settings(Path(__file__).parents[1] / "stored" / "released-params.yaml")
    studies = settings.chosen_studies()

    assert list(studies) == ["evaluate", "refine", "probe", "superres", "fit"]
    assert (studies["probe"].max_features, studies["fit"].size, len(settings.models)) == (1024, 48, 6)


def test_false_leaves_a_study_out():
    assert list(load_settings(SMOKE, ["fit=false", "probe=false"]).chosen_studies()) == [
        "evaluate",
        "refine",
        "superres",
    ]


def test_the_demo_covers_every_backbone_layout_and_task():
    models = load_settings(preset_path("demo")).models.values()

    assert {model.backbone.kind for model in models} == {"siren", "fourier", "relu", "ffsiren"}
    assert {model.layout for model in models} == {"local", "global"}
    assert {model.task for model in models} == {"reconstruction", "super_resolution"}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "models.local-siren.widht=16",
            r"models.local-siren.widht is not a setting of local reconstruction \(did you mean width",
        ),
        ("porbe.max_features=4", r"porbe is not a setting \(did you mean probe"),
        ("models.local-siren.train.steps=0", "models.local-siren.train.steps: .*not 0"),
        ("models.local-siren.train.steps=true", "models.local-siren.train.steps: .*not True"),
        ("models.local-siren.train.learning_rate=.nan", "learning_rate: .*finite"),
        ("models.local-siren.train.minutes=1", "either steps or minutes"),
        ("models.local-siren.backbone.kind=gelu", "backbone.kind: .*'gelu'.*siren"),
        ("models.local-siren.cell=3", "multiple of cell"),
        ("models.local-siren.latent=1024", "local-siren.latent is more than the 768"),
        ("models.super-resolution.train.crop=8 models.super-resolution.scale=8", "scale leaves too little"),
        ("models.local-siren.train.crop=8 models.local-siren.cell=16", "cell is larger than the 8 px"),
        ("models.global-relu.train.crop=16", "train.crop is not a setting of global"),
        ("models.a;b.train.steps=1", "models.a;b"),
        ("probe.max_feature=4", r"probe.max_feature is not a setting \(did you mean max_features"),
        ("fit=3", "fit: expected the study's settings, or false"),
        ("project=true", "project: "),
        ("studies.sharp={}", "no study 'sharp'"),
        ("studies.probe={}", "top level"),
        ("studies.train={}", "a step of the pipeline"),
        ("plugins=[absent]", "plugin absent is neither"),
        ("plugins=[mine.py]", "as in an import"),
        ("plugins=mine", "plugins: "),
        ("models.local-siren.from=3", "local-siren: from must name"),
        ("models={}", "models: "),
        ("data.limit.x=1", "limit is a value"),
        ("data.size", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_refused_by_name(override, message):
    with pytest.raises(UsageError, match=message):
        load_settings(SMOKE, override.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold sections"),
        ("data: {size: 8", "not valid YAML"),
        ("data: {}\ndata: {}", "duplicate key"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)

    with pytest.raises(UsageError, match=message):
        load_settings(tmp_path / "params.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "params.yaml").write_text(SMOKE.read_text(), encoding=encoding, newline="\r\n")

    assert load_settings(tmp_path / "params.yaml") == load_settings(SMOKE)


def test_an_empty_section_means_its_defaults():
    assert load_settings(SMOKE, ["probe="]) == load_settings(SMOKE, ["probe={}"])


@given(st.integers(1, 9), st.integers(1, 8))
def test_exponents_are_numbers_as_they_are_to_dvc(digit, exponent):
    settings = load_settings(SMOKE, [f"models.local-siren.train.learning_rate={digit}e-{exponent}"])

    assert settings.models["local-siren"].train.learning_rate == pytest.approx(digit * 10.0**-exponent)


def test_an_override_changes_one_user_of_a_yaml_anchor(tmp_path):
    (tmp_path / "params.yaml").write_text("models:\n  a: {train: &short {steps: 3}}\n  b: {train: *short}\n")

    models = load_settings(tmp_path / "params.yaml", ["models.a.train.steps=5"]).models

    assert (models["a"].train.steps, models["b"].train.steps) == (5, 3)
