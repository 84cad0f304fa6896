"""python -m ganzoo.prepare: check and cache a data set, or crop, filter or label it with a detector."""

from pathlib import Path

from omegaconf import DictConfig

from ganzoo.command import checked, launch, load_libraries
from ganzoo.config.checks import RESOLUTIONS, check_resolution, check_root
from ganzoo.errors import UserError
from ganzoo.paths import check_apart, output_path


def prepare(composed: DictConfig) -> None:
    config = checked(composed)
    data = config["data"]
    check_resolution(data["resolution"], None if data["reader"] == "boxes" else (28, *RESOLUTIONS))
    out = output_path(config["out"], data["name"])
    check_root(data)
    if data["root"] is not None and config["out"] is not None:
        check_apart(out, Path(data["root"]).expanduser())
    if (config["detector"] is None) == bool(config["crop"] or config["drop"] or config["label"]):
        raise UserError("Give detector=RUN or detector=coco together with crop=CLASS, drop=CLASS or label=true.")

    load_libraries()
    if config["detector"] is None:
        from ganzoo.runs.inspection import inspect

        inspect(config, out)
    else:
        from ganzoo.runs.sifting import sift

        sift(config, out)


def main(arguments: list[str] | None = None) -> None:
    launch("prepare", prepare, arguments)


if __name__ == "__main__":
    main()
