"""Builds the wheel, installs it outside the checkout, and runs the main job and a sweep from it."""

import os
import site
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from zipfile import ZipFile

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        environment = os.environ | {"GANZOO_CACHE": str(scratch / "cache")}

        def run(*command: object) -> str:
            options = {"cwd": scratch, "env": environment, "check": True, "text": True, "stdout": subprocess.PIPE}
            return subprocess.run(list(map(str, command)), **options).stdout

        run(sys.executable, "-m", "build", "--outdir", scratch, ROOT)  # by way of the source archive
        (wheel,) = scratch.glob("*.whl")
        wanted = {path.relative_to(ROOT / "src").as_posix() for path in ROOT.glob("src/**/*.py")}
        wanted |= {f"ganzoo/{path.relative_to(ROOT).as_posix()}" for path in ROOT.glob("conf/**/*.yaml")}
        if missing := wanted - set(ZipFile(wheel).namelist()):
            sys.exit(f"The wheel lacks {sorted(missing)}")

        venv.create(scratch / "env")
        python = scratch / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
        run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-deps", wheel)
        # Borrow the dependencies. A folder that is added like this does not bring the editable ganzoo with it.
        packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        assert run(python, "-c", "import ganzoo; print(ganzoo.__file__)").startswith(str(packages))

        command = python.with_name("ganzoo")
        assert "bigbigan" in run(command, "list")
        run(command, "train", "-m", "model=bigbigan", "size=tiny", "metrics=none", "steps=3", "out=sweep")
        run(python, "-m", "ganzoo.sample", "run=sweep/bigbigan", "n=3", "out=drawn")
        assert len(list((scratch / "drawn").glob("*.png"))) == 3
        print(f"{wheel.name} installs and runs.")


if __name__ == "__main__":
    main()
