"""python -m ganzoo.prepare: check and cache a data set, filter or label it with a detector, or paste its defects."""

from typing import Literal

from ganzoo.cli.launch import command, given_keys, load_libraries
from ganzoo.config.presets import check_resolution
from ganzoo.core import Config, Count, Device, Seed, Share, UserError, check
from ganzoo.data.readers import BOXES, DataSettings, check_paths, reader_of
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import check_apart, existing, output_path, user_path


@command(
    "prepare",
    overwrite=bool,
    confidence=Share | None,
    margin=Share,
    device=Device,
    paste=Count | None,
    seed=Seed,
    format=Literal["masks", "coco", "yolo"] | None,
    data=DataSettings,
)
def main(config: Config) -> None:
    data, label = config["data"], str(config["label"]).lower()  # it is quoted as text, for the sake of sample's label=
    config["label"] = {"true": True, "false": False}.get(label, config["label"])
    check({"label": bool}, config)
    boxes = reader_of(data) is BOXES
    check_resolution(data, any_side=boxes, further=28)
    out = output_path(config["out"], data["name"])
    check_paths(data)
    sources = [user_path(data[key]) for key in ("root", "a", "b", "extra") if data.get(key) is not None]
    for source in sources if config["out"] is not None else []:
        check_apart(out, source)
    if (config["detector"] is None) == bool(config["crop"] or config["drop"] or config["label"]):
        raise UserError("Give detector=RUN or detector=coco together with crop=CLASS, drop=CLASS or label=true.")
    if config["paste"] is None and (stray := next((key for key in ("onto", "format") if config[key]), None)):
        raise UserError(f"{stray}= is for pasted defects. Give their number too, such as paste=500.")
    if config["paste"] is not None and (config["detector"] or "boxes" not in reader_of(data).offers):
        raise UserError("paste= copies labelled defects. Give data=masks or data=boxes, and no detector=.")
    if config["onto"] is not None:
        check_apart(out, existing("onto", config["onto"]))

    if boxes and "data.fit" not in given_keys():
        data["fit"] = "stretch"  # as the detector sees it

    with Outputs(out, config["overwrite"], sources if config["out"] is not None else []) as outputs:
        if config["paste"] is not None:
            load_libraries("ganzoo.preparation.pasting")
            from ganzoo.preparation.pasting import paste_set

            paste_set(config, outputs)
        elif config["detector"] is None:
            load_libraries("ganzoo.preparation.inspection")  # which does without Lightning
            from ganzoo.preparation.inspection import inspect

            inspect(config, outputs)
        else:
            load_libraries()
            from ganzoo.preparation.detector import derive_set

            derive_set(config, outputs)


if __name__ == "__main__":
    main()
