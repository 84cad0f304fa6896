"""python -m ganzoo.prepare: check and cache a data set, or crop, filter or label it with a detector."""

from omegaconf import DictConfig

from ganzoo.cli.launch import checked, given_keys, launch, load_libraries
from ganzoo.config.presets import check_resolution
from ganzoo.core.errors import UserError
from ganzoo.core.settings import Device, Share
from ganzoo.data.readers import BOXES, DataSettings, check_paths, reader_of
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, output_path, user_path


class Settings:
    overwrite: bool
    label: bool
    confidence: Share | None
    margin: Share
    device: Device
    data: DataSettings


def prepare(composed: DictConfig) -> None:
    composed.label = {"true": True, "false": False}.get(
        str(composed.label).lower(), composed.label
    )  # it arrives as text
    config = checked(composed, Settings)
    data = config["data"]
    boxes = reader_of(data) is BOXES
    check_resolution(data["resolution"], any_side=boxes, further=28)
    out = output_path(config["out"], data["name"])
    check_paths(data)
    sources = [user_path(data[key]) for key in ("root", "a", "b", "extra") if data.get(key) is not None]
    for source in sources if config["out"] is not None else []:
        check_apart(out, source)
    if (config["detector"] is None) == bool(config["crop"] or config["drop"] or config["label"]):
        raise UserError("Give detector=RUN or detector=coco together with crop=CLASS, drop=CLASS or label=true.")

    if boxes and "data.fit" not in given_keys():
        data["fit"] = "stretch"  # as the detector sees it

    with Outputs(out, config["overwrite"], sources if config["out"] is not None else []) as outputs:
        load_libraries()
        if config["detector"] is None:
            from ganzoo.preparation.inspection import inspect

            inspect(config, outputs)
        else:
            from ganzoo.preparation.detector import derive_set

            derive_set(config, outputs)


def main(arguments: list[str] | None = None) -> None:
    launch("prepare", prepare, arguments)


if __name__ == "__main__":
    main()
