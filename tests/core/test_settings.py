"""Every component checks its own settings."""

import pytest
from support import MODELS, UNSCORED, photos, refusal

from ganzoo.config.keys import assign, flattened
from ganzoo.core.errors import UserError
from ganzoo.models.builder import check_model, model_class
from ganzoo.models.spec import preset_config


@pytest.mark.parametrize("name", MODELS)
def test_no_number_or_switch_of_a_model_takes_a_word(name):
    model, unchecked = preset_config(name, {"size": "medium"})["model"], []
    owner = model_class(model, None)
    check_model(owner, model, None)
    for key, value in list(flattened(model)):
        if isinstance(value, int | float) and not key.startswith("recipe."):
            assign(model, key, "many")
            try:
                check_model(owner, model, None)
                unchecked.append(key)
            except UserError as error:
                assert f"model.{key}=many is not valid" in str(error)
            assign(model, key, value)
    assert not unchecked


@pytest.mark.parametrize(
    "override",
    [
        "model.generator.width=0",
        "model.generator=3",
        "model.lr=0.1",
        "checkpoint=5",
        "model.latent=8",
        "callbacks.last=null",
        "callbacks.divergence.patience=0",
    ],
)
def test_a_wrong_setting_is_refused_before_the_data_is_read(override, monkeypatch):
    monkeypatch.setattr("ganzoo.training.starting.open_data", None)
    assert override.partition("=")[0].split(".")[-1] in refusal("train", *UNSCORED, override)


def test_label_false_means_false():
    assert "detector=" in refusal("prepare", "data=folder", f"data.root={photos('set', 2)}", "label=true")
    assert "detector=" in refusal("prepare", "data=folder", "data.root=set", "label=false", "detector=coco")
