"""python -m ganzoo.prepare: check and cache a data set, and show it as the models will see it."""

from pathlib import Path

from omegaconf import DictConfig

from ganzoo.command import checked, launch
from ganzoo.config.checks import RESOLUTIONS, check_resolution, check_root
from ganzoo.paths import check_apart, check_unused, output_path, picture_paths


def prepare(composed: DictConfig) -> None:
    config = checked(composed)
    data = config["data"]
    check_resolution(data["resolution"], (28, *RESOLUTIONS))
    out = output_path(config["out"], data["name"])
    check_root(data)
    if data["root"] is not None and config["out"] is not None:
        check_apart(out, Path(data["root"]).expanduser())

    from ganzoo.console import say, table, tracked
    from ganzoo.data.described import listed, open_data, report
    from ganzoo.metrics.scorer import pick
    from ganzoo.pictures import as_image, grid, grid_count, write_png

    images, classes = open_data(data)
    report(images, classes, most=None)
    if images.ignored:
        say(f"Passed over {len(images.ignored):,} that are not images:{listed(images.ignored, 5)}")
    if images.enlarged:
        say(f"Smaller than {data['resolution']} px, and so enlarged: {images.enlarged:,}")
    if classes is not None:
        table(["class", "images"], zip(classes.names, classes.sizes, strict=True))
    say(f"Cached in {images.path} ({images.path.stat().st_size / 1e6:,.1f} MB)")

    sheet = out / "contact_sheet.png"
    targets = [] if config["out"] is None else picture_paths(images.names, out / "images")
    check_unused([sheet, *targets], config["overwrite"])
    write_png(grid(images.take(pick(len(images), grid_count(data["resolution"])))), sheet)
    say(f"Contact sheet: {sheet}")
    for index, target in enumerate(tracked(targets, len(targets), "Writing")):
        write_png(as_image(images.take(range(index, index + 1))[0]), target)
    if targets:
        say(f"Wrote {len(targets):,} images to {out / 'images'}")


def main(arguments: list[str] | None = None) -> None:
    launch("prepare", prepare, arguments)


if __name__ == "__main__":
    main()
