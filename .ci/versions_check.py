"""Runs the main job and an ONNX export at the oldest versions that pyproject.toml allows, and on the newest Python.

micromamba gives each environment its Python and a CPU build of torch, which is far smaller than PyPI's.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NEWEST_PYTHON = "3.14"
SHORT = "size=small steps=10 metrics.samples=32 metrics.curve_samples=32 metrics.reference=32"


def packages(which: str) -> tuple[list[str], list[str]]:
    """Those for micromamba, and the pins for pip."""
    if which == "newest":
        return [f"python={NEWEST_PYTHON}", "pytorch=*=cpu*", "torchvision=*=cpu*"], []
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = project["dependencies"] + project["optional-dependencies"]["onnx"]
    floors = dict(re.findall(r"^([\w-]+)>=([\d.]+)", "\n".join(declared), re.MULTILINE))
    python, torch, vision = (
        project["requires-python"].removeprefix(">="),
        floors.pop("torch"),
        floors.pop("torchvision"),
    )
    pins = [f"{name}=={version}" for name, version in floors.items()]
    return [f"python={python}", f"pytorch={torch}.*=cpu*", f"torchvision={vision}.*=cpu*"], pins


def check(which: str, folder: Path) -> None:
    def run(*command: object) -> None:
        subprocess.run(list(map(str, command)), cwd=folder, check=True)

    conda, pins = packages(which)
    python = folder / "env/bin/python"
    if not python.exists():
        run("micromamba", "create", "--quiet", "--yes", "--prefix", folder / "env", "-c", "conda-forge", "pip", *conda)
    for old in ("source", "run", "exported"):
        shutil.rmtree(folder / old, ignore_errors=True)
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "outputs", "*.egg-info"))
    run(python, "-m", "pip", "install", "--quiet", "--only-binary=numpy,scipy,pillow", "./source[onnx]", *pins)
    run(python, "-m", "ganzoo.train", "model=bigbigan", "data=motorbike", *SHORT.split(), "out=run")
    run(python, "-m", "ganzoo.export", "run=run", "out=exported")
    found = sorted(file.stem for file in (folder / "exported").glob("*.onnx"))
    assert found == ["encoder", "generator"], f"With the {which} versions, the ONNX files are {found}."
    print(f"The {which} versions work.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["oldest", "newest"])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the environment for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (where := (options.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        check(options.which, where)
