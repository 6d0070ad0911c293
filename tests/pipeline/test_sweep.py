import math
import re
from typing import get_args, get_origin

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hyperinr
from hyperinr.errors import UsageError
from hyperinr.pipeline.params import Settings, load_settings
from hyperinr.settings import sweep
from hyperinr.settings.section import NAME
from hyperinr.settings.sweep import SweepPoint


def swept(**keys):
    return Settings.parse({"models": {"a": keys | {"train": {"steps": 1} | keys.get("train", {})}}})


def test_lists_make_a_grid_whose_models_know_their_values():
    settings = swept(train={"seed": [0, 1]}, latent=[48, 96], backbone={"kind": ["siren"]})

    assert settings.entries == {
        "a": [f"a-siren-latent{latent}-seed{seed}" for seed in (0, 1) for latent in (48, 96)]
    }
    model = settings.models["a-siren-latent96-seed1"]
    assert (model.latent, model.train.seed, model.train.steps) == (96, 1, 1)
    assert settings.sweep_of("a-siren-latent96-seed1") == SweepPoint(
        "a", {"train.seed": 1, "latent": 96, "backbone.kind": "siren"}
    )
    assert swept(latent=48).sweep_of("a") is None


def test_a_list_of_sections_gives_each_its_own_keys():
    models = swept(backbone=[{"kind": "siren", "frequency": 7.5}, {"kind": "relu"}]).models

    assert {name: model.backbone.model_dump() for name, model in models.items()} == {
        "a-siren-frequency7p5": {"kind": "siren", "frequency": 7.5},
        "a-relu": {"kind": "relu"},
    }


def test_a_backbone_can_be_given_by_its_name():
    models = swept(backbone=["siren", "relu", {"kind": "relu", "depth": 2}]).models

    assert {name: model.backbone.kind for name, model in models.items()} == {
        "a-siren": "siren",
        "a-relu": "relu",
        "a-relu-depth2": "relu",
    }


def test_seeds_in_the_wrong_place_are_pointed_to_the_right_one(tmp_path):
    (path := tmp_path / "params.yaml").write_text("models: {a: {seed: [0, 1], train: {steps: 1}}}")

    with pytest.raises(UsageError, match=r"models\.a\.seed .*belongs under train$"):
        load_settings(path)


def test_a_setting_that_takes_a_list_is_swept_by_a_list_of_lists():
    assert swept(layout="global", head_widths=[8, 16]).models["a"].head_widths == [8, 16]
    assert list(swept(layout="global", head_widths=[[8, 16], None]).models) == [
        "a-head_widths8x16",
        "a-head_widths-null",
    ]


def test_a_plugins_list_is_a_value_only_for_that_plugin(monkeypatch):
    class Stack:
        name = "stack"

        class Settings(hyperinr.Section):
            width: tuple[int, ...] = (1,)

    monkeypatch.setattr(sweep, "PLUGIN_PARTS", [Stack])

    assert list(swept(layout="stack", width=[8, 16]).models) == ["a"]
    assert list(swept(layout="local", width=[8, 16]).models) == ["a-width8", "a-width16"]


def test_every_built_in_setting_that_takes_a_list_is_declared():
    def is_list(annotation):
        return get_origin(annotation) in (list, tuple) or any(map(is_list, get_args(annotation)))

    assert set(sweep.LIST_SETTINGS) == {
        (part.name, key)
        for base in (hyperinr.Hypernetwork, hyperinr.Task, hyperinr.Backbone, hyperinr.Loss)
        for _, part in base.registry.items()
        for key, field in getattr(part, "Settings", part).model_fields.items()
        if is_list(field.annotation) and part.__module__.startswith("hyperinr.")
    }


@given(
    st.lists(st.floats(1e-9, 1e20), min_size=2, max_size=4, unique=True),
    st.lists(st.text(min_size=1, max_size=70), min_size=1, max_size=3, unique_by=str.lower),
)
def test_names_are_plain_distinct_and_stay_when_a_value_is_added(rates, texts):
    before = swept(train={"learning_rate": rates[1:]}, note=texts).models
    after = swept(note=texts[::-1], train={"learning_rate": rates}).models

    assert len(after) == math.prod(map(len, (rates, texts)))
    assert all(re.fullmatch(NAME, name) for name in after)
    assert before.items() <= after.items()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"latent": []}, "models.a.latent is an empty list"),
        ({"backbone": [{"frequency": [5, 9]}]}, "models.a.backbone.frequency is a list within a list"),
        ({"latent": [8, 8.0]}, "a value twice"),
        ({"train": {"seed": [0, -1]}}, "models.a.train.seed: .*not -1$"),
        ({"train": {"sede": [0, 1]}}, r"^models.a.train.sede is not a setting \(did you mean seed\?\)$"),
        ({f"key{number}": list(range(100)) for number in range(6)}, "1,000,000,000,000 models"),
    ],
)
def test_a_wrong_sweep_is_refused_once_by_its_entrys_name(keys, message):
    with pytest.raises(UsageError, match=message):
        swept(**keys)


def test_a_sweep_cannot_take_another_models_name():
    models = {"a": {"train": {"steps": 1, "seed": [0]}}, "A-seed0": {"train": {"steps": 1}}}

    with pytest.raises(UsageError, match="both name a model a-seed0"):
        Settings.parse({"models": models})


def test_a_list_setting_of_the_default_layout_is_no_sweep():
    entry = {"task": "compression", "synthesis_blocks": [1, 2, 3], "train": {"steps": 1}}

    assert [keys for _, keys in sweep.expand("a", entry)] == [entry]
