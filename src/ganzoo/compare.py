"""python -m ganzoo.compare: rank every run below a folder."""

from ganzoo.cli.launch import command
from ganzoo.core import Config, Device, UserError
from ganzoo.files.paths import existing, user_path
from ganzoo.metrics.settings import MetricsSettings


@command("compare", "runs", overwrite=bool, device=Device, metrics=MetricsSettings)
def main(config: Config) -> None:
    folder = existing("runs", config["runs"])
    out = folder / "report.html" if config["out"] is None else user_path(config["out"])
    if out.suffix.lower() not in (".html", ".htm", ".csv", ".md", ".tex"):
        raise UserError(f"out={out} is not a page. Give a name such as report.html; its tables go beside it.")

    from ganzoo.report.writing import write_report

    write_report(folder, out, config)


if __name__ == "__main__":
    main()
