"""python -m ganzoo.compare: rank every run below a folder."""

from omegaconf import DictConfig

from ganzoo.cli.launch import checked, launch
from ganzoo.core.errors import UserError
from ganzoo.core.settings import Device
from ganzoo.files.paths import existing, user_path
from ganzoo.metrics.settings import MetricsSettings


class Settings:
    overwrite: bool
    device: Device
    metrics: MetricsSettings


def compare(composed: DictConfig) -> None:
    config = checked(composed, Settings, "runs")
    folder = existing("runs", config["runs"])
    out = folder / "report.html" if config["out"] is None else user_path(config["out"])
    if out.suffix.lower() not in (".html", ".htm", ".csv", ".md"):
        raise UserError(f"out={out} is not a page. Give a name such as report.html; a .csv and a .md go beside it.")

    from ganzoo.report.writing import write_report

    write_report(folder, out, config)


def main(arguments: list[str] | None = None) -> None:
    launch("compare", compare, arguments)


if __name__ == "__main__":
    main()
