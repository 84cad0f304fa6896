"""The blocks of `sizes` in config files."""

from pathlib import Path

import pytest
import yaml
from hydra import compose, initialize_config_dir
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from support import ganzoo_command, refusal

from ganzoo.config import resolvers  # noqa: F401
from ganzoo.config.sizes import SIZES, reading_sizes


def model_of(text, *overrides):
    Path("conf/model").mkdir(parents=True, exist_ok=True)
    Path("conf/model/mine.yaml").write_text(f"defaults:\n  - sagan\n  - _self_\n{text}")
    return "train", "model=mine", *overrides, "--help", "--config-dir", "conf"


def shown(*command):
    return yaml.safe_load(ganzoo_command(*command).split("\n\n", 3)[3])["model"]


def test_a_later_file_and_the_command_line_win_over_a_block():
    text = "generator: {width: 7}\nloss: hinge\nsizes:\n  medium: {loss: minimax}"
    assert [shown(*model_of(text, f"size={size}"))["loss"] for size in ("small", "medium")] == ["hinge", "minimax"]
    assert shown(*model_of(text, "size=paper"))["generator"]["width"] == 7
    assert shown(*model_of(text, "size=medium", "model.loss=wasserstein"))["loss"] == "wasserstein"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sizes:\n  smal: {loss: hinge}", "Did you mean small"),
        ("sizes:\n  tiny: {loss: hinge}", "no loss at size=small"),
        ("sizes: [1, 2]", "a block of settings"),
    ],
)
def test_a_faulty_block_is_refused(text, message):
    assert message in refusal(*model_of(text))


texts = st.text(st.sampled_from("a 1é,'\"\\/{}[]:#"), max_size=5)
values = st.recursive(st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | texts, st.lists, max_leaves=4)


@given(st.lists(values, min_size=4, max_size=4))
@example([r"C:\new\1", 'a\\"b', "end\\", ["\\\\server"]])
@pytest.mark.slow
def test_any_value_comes_back_as_it_was_and_other_applications_are_left_alone(four):
    blocks = {size: {"section": {"key": value}} for size, value in zip(SIZES, four, strict=True)}
    Path("theirs.yaml").write_text(yaml.safe_dump({"size": "tiny", "sizes": blocks}))
    with reading_sizes(), initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        found = [OmegaConf.to_container(compose("theirs", [f"size={size}"]), resolve=True) for size in SIZES]
    assert [repr(config["section"]["key"]) for config in found] == list(map(repr, four))
    with initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        assert "section" not in compose("theirs")
