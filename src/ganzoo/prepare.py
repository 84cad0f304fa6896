"""python -m ganzoo.prepare: check and cache a data set, or crop, filter or label it with a detector."""

from omegaconf import DictConfig

from ganzoo.cli.launch import checked, given_keys, launch, load_libraries
from ganzoo.config.checks import RESOLUTIONS, check_resolution, check_root
from ganzoo.core.errors import UserError
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, output_path, user_path


def prepare(composed: DictConfig) -> None:
    config = checked(composed)
    data = config["data"]
    check_resolution(data["resolution"], None if data["reader"] == "boxes" else (28, *RESOLUTIONS))
    out = output_path(config["out"], data["name"])
    check_root(data)
    sources = [user_path(data[key]) for key in ("root", "a", "b", "extra") if data.get(key) is not None]
    for source in sources if config["out"] is not None else []:
        check_apart(out, source)
    if (config["detector"] is None) == bool(config["crop"] or config["drop"] or config["label"]):
        raise UserError("Give detector=RUN or detector=coco together with crop=CLASS, drop=CLASS or label=true.")

    if data["reader"] == "boxes" and "data.fit" not in given_keys():
        data["fit"] = "stretch"  # as the detector sees it

    with Outputs(out, config["overwrite"], sources if config["out"] is not None else []) as outputs:
        load_libraries()
        if config["detector"] is None:
            from ganzoo.preparation.inspection import inspect

            inspect(config, outputs)
        else:
            from ganzoo.preparation.detector import sift

            sift(config, outputs)


def main(arguments: list[str] | None = None) -> None:
    launch("prepare", prepare, arguments)


if __name__ == "__main__":
    main()
