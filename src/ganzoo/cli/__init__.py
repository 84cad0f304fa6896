"""The `ganzoo` command: `ganzoo train …` is `python -m ganzoo.train …`."""

import sys
from importlib import import_module
from io import TextIOWrapper

from ganzoo.config.catalogue import options
from ganzoo.core import suggestion

COMMANDS = {
    "train": "Train a model, continue a run, or sweep",
    "tune": "Find the best model and settings for a set",
    "sample": "Draw images from a run",
    "predict": "Reconstruct, paint, edit, translate, segment or detect",
    "evaluate": "Score a run, or one folder against another",
    "compare": "Rank the runs below a folder, in one page",
    "export": "Write a run's weights as safetensors and ONNX, with a model card",
    "prepare": "Check and cache a data set, or crop, filter or label it with a detector",
    "check": "Check that this machine trains correctly, and how fast",
    "cache": "Show what the cache holds, and prune it",
    "dashboard": "Make a W&B workspace for ganzoo's runs",
    "list": "List the models, data sets, feature networks and experiments",
}
LISTED = {"model": "Models", "data": "Data sets", "metrics": "Feature networks", "experiment": "Experiments"}


def _section(title: str, lines: dict[str, str]) -> str:
    width = max(map(len, lines)) + 2
    return "\n".join([title, *(f"  {name:<{width}}{line}" for name, line in lines.items())])


def escape_what_stdout_lacks() -> None:
    """A Greek letter or a file's name must not end a command whose output is not UTF-8, as a pipe on Windows is not."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    escape_what_stdout_lacks()
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("-h", "--help"):
        print(_section("Usage: ganzoo COMMAND [key=value ...]. Each command has its own --help.", COMMANDS))
    elif name == "list":
        print("\n\n".join(_section(f"{title} ({group}=)", options(group)) for group, title in LISTED.items()))
    elif name in COMMANDS:
        module = import_module(f"ganzoo.{name}")
        # Lightning starts the other ranks as `python -m` of whatever module is the main one.
        sys.modules["__main__"].__spec__ = module.__spec__
        module.main(arguments)
    else:
        sys.exit(f"Error: {name} is not a command. {suggestion(name, COMMANDS)}")
