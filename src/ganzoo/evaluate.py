"""python -m ganzoo.evaluate: score a run, or one folder of images against another."""

import json
from pathlib import Path
from typing import Annotated

from ganzoo.cli.launch import command, given_keys, load_libraries
from ganzoo.core import Config, Device, Seed, UserError
from ganzoo.core.geometry import shape_of
from ganzoo.core.settings import rule
from ganzoo.data.readers import Fit
from ganzoo.files.outputs import Outputs
from ganzoo.files.parsing import load_json
from ganzoo.files.paths import checkpoint_of, existing, user_path
from ganzoo.metrics.settings import MetricsSettings


def _is_size(value: object) -> bool:
    return all(8 <= side <= 1024 for side in shape_of(value) or [0])


class _DataSettings:
    resolution: (
        Annotated[int | str, rule(_is_size, "a side from 8 to 1024, or width by height, such as 256x128")] | None
    )
    fit: Fit


def _holds_scores(path: Path) -> bool:
    """Whether this command wrote the file, and so may replace it."""
    try:
        return list(load_json(path.read_bytes() or "{}"))[:3] in ([], ["scores", "protocol", "flags"])
    except (ValueError, TypeError, IsADirectoryError):
        return False


@command("evaluate", seed=Seed, device=Device, data=_DataSettings, metrics=MetricsSettings)
def main(config: Config) -> None:
    if (config["run"] is None) == (config["fake"] is None) or (config["run"] is None and config["real"] is None):
        raise UserError("Give run=RUN, or real=PATH and fake=PATH.")
    run = None if config["run"] is None else checkpoint_of("run", config["run"])
    real, fake = (None if config[key] is None else existing(key, config[key]) for key in ("real", "fake"))
    out = None if config["out"] is None else user_path(config["out"])
    if out is not None and out.exists() and not _holds_scores(out):
        raise UserError(f"out={out} already exists, and is not a file of scores. Give a new name, such as scores.json.")

    config["metrics_chosen"] = "metrics" in given_keys()
    load_libraries()
    from ganzoo.metrics.display import show
    from ganzoo.training.evaluation import score_folders, score_run

    if run is not None:
        result = score_run(run, real, config)
    else:
        assert real is not None and fake is not None
        result = score_folders(real, fake, config)
    show(result)
    if out is not None:
        Outputs(out, overwrite=True, inputs=[run]).write(out, json.dumps(result.as_dict(), indent=2) + "\n")


if __name__ == "__main__":
    main()
