"""Quotes overrides for Hydra, so that paths and names can be typed as a shell user types them."""

import os
import re
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from ganzoo.core import UserError

TEXT_KEYS = {"data.root", "out", "run", "resume", "init", "input", "real", "fake", "label", "metrics.weights"}
TEXT_KEYS |= {"logger.project", "logger.entity", "logger.group", "project", "entity"}
TEXT_KEYS |= {"data.extra", "metrics.judge", "style", "photo", "before", "detector", "crop"}
TEXT_KEYS |= {"data.a", "data.b", "to", "runs", "rescore", "onto", "instances"}
PATH_LIST_KEYS = {"data.images", "data.annotations", "data.masks", "data.keep"}
TEXT_KEYS |= {f"model.{part}.weights" for part in ("backbone", "perceptual", "decoders", "aid", "discriminator")}


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _as_text(value: str) -> str:
    return QuotedString(re.sub(r"(\\*)\$\{", r"\1\1\\${", value), Quote.single).with_quotes()


def quoted(argument: str, sweeping: bool) -> str:
    """Hydra's grammar refuses spaces, accents, brackets and more in a bare value, so paths are quoted for it."""
    key, equals, value = argument.partition("=")
    if key.lstrip("+") in PATH_LIST_KEYS and re.fullmatch(r"\[[^][\"']+\]", value):
        return f"{key}=[{','.join(_as_text(part.strip()) for part in value[1:-1].split(','))}]"
    if re.fullmatch(r"\[\s*[+~\w.]+=[^\"']*\]", value):  # a list of overrides, whose own lists keep their commas
        return f"{key}=[{','.join(_as_text(part.strip()) for part in re.split(r',(?![^[]*])', value[1:-1]))}]"
    listed = key.lstrip("+") in PATH_LIST_KEYS and not value.startswith("[")
    already = re.fullmatch(r"""(['"]).*\1""", value) and not Path(value).exists()
    if not equals or not (key.lstrip("+") in TEXT_KEYS or listed) or value == "null" or already:
        return argument
    if not value:
        raise UserError(f"{key}= is empty. Give it a value, with no space after the equals sign.")
    several = sweeping and key != "out" and not os.path.exists(os.path.expanduser(value))
    return f"{key}={','.join(map(_as_text, value.split(',') if several else [value]))}"


def unquoted(argument: str) -> str:
    """As a user would type it, wherever `quoted` would restore it."""
    bare = re.sub(r"^([^=]+=)'(.+)'$", r"\1\2", argument)
    return bare if quoted(bare, sweeping=False) == argument else argument


def config_folders(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Any --config-dir of a command line, as one word, and the other arguments."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd")
    found, others = parser.parse_known_args(arguments)
    return [] if found.config_dir is None else [f"--config-dir={found.config_dir}"], others
