"""Each notebook's code, with its first cell's settings made tiny."""

import json
import subprocess
from pathlib import Path

import pytest
import torch
from support import TINY, ganzoo_command

pytestmark = pytest.mark.slow

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def result_of(number, monkeypatch, **settings):
    run = subprocess.run

    def in_this_process(words, **options):
        return ganzoo_command(*words[3:]) if list(words[1:3]) == ["-m", "ganzoo"] else run(words, **options)

    monkeypatch.setattr(subprocess, "run", in_this_process)
    (path,) = NOTEBOOKS.glob(f"{number}_*.ipynb")
    first, *rest = (
        "".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"
    )
    exec(first, names := {})
    assert settings.keys() <= names.keys()
    names |= settings
    for code in rest:
        exec(code, names)
    return names["result"]


def test_first_principles(monkeypatch):
    digits = type("Digits", (), {"data": torch.randint(256, (64, 28, 28), dtype=torch.uint8)})
    monkeypatch.setattr("torchvision.datasets.MNIST", lambda *_, **__: digits)
    assert result_of(1, monkeypatch, SIZE="tiny", STEPS=3).shape == (32, 1, 28, 28)


def test_comparing(monkeypatch):
    settings = ["size=tiny", "steps=2", "metrics=fast", "hydra/launcher=basic"]
    assert [run["row"] for run in result_of(2, monkeypatch, MODELS="gan", SETTINGS=settings)] == ["gan", "gan"]


def test_codes(monkeypatch):
    assert result_of(3, monkeypatch, SIZE="tiny", STEPS=20) > 0.4  # of four classes


def test_defects_to_a_verdict(monkeypatch, stages_in_this_process):
    few = ["steps=2", "study.generator_steps=2", "study.samples=4", "study.repeats=2", "study.arms=[generated]"]
    verdict = result_of(4, monkeypatch, DATA=["data=orchard", "data.options.count=16"], SETTINGS=[*TINY, *few], COUNT=3)
    assert verdict["advised"] == "real" and len(list(Path("outputs/yolo/labels").glob("*.txt"))) == 3
