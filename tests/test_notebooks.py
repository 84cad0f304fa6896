import json
from pathlib import Path


def test_quickstart():
    cells = json.loads((Path(__file__).parents[1] / "notebooks/quickstart.ipynb").read_text())["cells"]
    settings, *rest = ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    names = {}
    for code in (settings, "SIZE, STEPS = 'tiny', 3", *rest):
        exec(code, names)
    assert names["model"].steps == 3 and names["reconstructions"].shape == (8, 3, 32, 32)
