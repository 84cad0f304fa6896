"""python -m ganzoo.check: check that this machine trains each family of models correctly, and how fast."""

from typing import Literal

from ganzoo.cli.launch import command, load_libraries
from ganzoo.config.catalogue import options
from ganzoo.config.keys import words
from ganzoo.config.sizes import Size
from ganzoo.core import Config, Device, Positive, check_choice


@command(
    "check",
    "models",
    device=Device,
    size=Literal["auto", Size],
    seconds=Positive,
    compile=bool,
    ranks=Literal["auto", True, False],
)
def main(config: Config) -> None:
    known = list(options("model"))
    models = known if config["models"] == "all" else list(dict.fromkeys(words(config["models"])))
    for name in models:
        check_choice("models", name, known)

    load_libraries()
    from ganzoo.checking.checks import run_checks

    run_checks(models, config)


if __name__ == "__main__":
    main()
