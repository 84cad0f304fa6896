"""What all commands share: reading a command line as a shell user types it, and ending without a traceback."""

import atexit
import gc
import os
import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from traceback import walk_tb
from typing import Any

import hydra
import yaml
from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ganzoo.cli import escape_what_stdout_lacks
from ganzoo.config.compose import composed, keys, plain
from ganzoo.config.overrides import config_folders, key_of, quoted
from ganzoo.config.sizes import reading_sizes
from ganzoo.core import Config, check
from ganzoo.core.errors import UserError, nearest, out_of_memory, suggestion
from ganzoo.runtime.collector import collector_paused

GROUPS = ("model", "data", "metrics", "logger", "trainer", "callbacks", "experiment")


def given_keys() -> list[str]:
    """The keys that this job's command line set."""
    return list(map(key_of, HydraConfig.get().overrides.task))


def _checked(config: DictConfig, settings: Config, required: Sequence[str]) -> Config:
    values = plain(config)
    for key in required:
        if values[key] is None:
            raise UserError(f"{key}= is needed. Example: {HydraConfig.get().help.footer}")
    check(settings, values)
    return values


def _end_stderr() -> None:
    """Triton, which torch imports, lists frozen objects as leaks once Python has ended. Freeing them is slow."""
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def load_libraries(module: str = "pytorch_lightning") -> None:
    """Import a module, and with it torch. The collector would spend a quarter of that time on objects that stay."""
    if module not in sys.modules:
        atexit.register(_end_stderr)  # before the libraries register theirs, and so after those have run
        with collector_paused():
            import_module(module)
            gc.freeze()


def _help(config: DictConfig) -> None:
    """Hydra's own help first lists every config group, which takes longer than all the rest."""
    text = HydraConfig.get().help
    usage = "Any of these can be set as key=value. `ganzoo list` describes the models and data sets."
    print(f"{text.header}\n\nExample: {text.footer}\n\n{usage}\n\n{OmegaConf.to_yaml(config, resolve=True)}", end="")


def _explained(error: Exception, name: str, arguments: Sequence[str]) -> str:
    text = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return f"{group}={choice} is not known. {suggestion(choice, error.options)}"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write key=value, and put quotes round a path that has spaces."
    if found := re.search(r"Could not override '([^']+)'", text):
        choices = [argument for argument in arguments if argument.partition("=")[0] in GROUPS]
        try:
            known = keys(composed(name, [choice.partition(",")[0] for choice in choices]))
        except HydraException:
            known = keys(composed(name, []))
        known += [group for group in GROUPS if any(key.startswith(f"{group}.") for key in known)]
        same_end = [key for key in known if key.endswith(f".{found[1]}") and ".recipe." not in key]
        near = same_end[0] if same_end else nearest(found[1], known)
        return f"{found[1]} is not a setting of {name}. " + (f"Did you mean {near}?" if near else "See --help.")
    if found := re.search(r"Ambiguous value for argument '(.*)'", text):
        return f"{found[1]} has several values. To sweep over them add -m; to give a list, write [a,b]."
    return text.strip().splitlines()[0]


@contextmanager
def _one_line_errors(name: str, arguments: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except (UserError, OSError, HydraException, OmegaConfBaseException) as error:
        from ganzoo.core.console import printable

        from_hydra = isinstance(error, HydraException | OmegaConfBaseException)
        print(f"Error: {printable(_explained(error, name, arguments) if from_hydra else error)}", file=sys.stderr)
        sys.exit(1)
    except (MemoryError, RuntimeError, yaml.YAMLError) as error:
        frames = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
        if out_of_memory(error):
            text = "Ran out of memory. Give smaller pictures or batches, close other programs, or use another device."
        elif isinstance(error, yaml.YAMLError):
            text = f"A config file is not valid YAML: {' '.join(str(error).split())}"
        elif isinstance(error, RecursionError) and any(name.startswith(("yaml", "omegaconf")) for name in frames):
            text = "A config file is nested too deeply, or has an alias inside its own anchor. Mend it."
        else:
            raise
        print(f"Error: {text}", file=sys.stderr)
        sys.exit(1)


@contextmanager
def _composing_once() -> Iterator[None]:
    """Hydra composes the whole config an extra time to read hydra.mode, which only a user's files or words can set."""
    theirs = Hydra.get_mode

    def get_mode(self: Hydra, config_name: str | None, overrides: list[str]) -> Any:
        providers = {source.provider for source in self.config_loader.get_sources()}
        unset = providers <= {"hydra", "main", "schema"} and not any("hydra" in key_of(word) for word in overrides)
        return None if unset else theirs(self, config_name, overrides)

    Hydra.get_mode = get_mode  # type: ignore[method-assign]
    try:
        yield
    finally:
        Hydra.get_mode = theirs  # type: ignore[method-assign]


def command(name: str, *required: str, **settings: Any) -> Callable[[Callable[[Config], None]], Callable[..., None]]:
    """Makes a job, which is given plain values of the types in `settings`, into a function of a command line."""
    return lambda job: partial(launch, name, lambda config: job(_checked(config, settings, required)))


def launch(name: str, job: Callable[[DictConfig], Any], arguments: Sequence[str] | None = None) -> None:
    """Run `job` under Hydra with the config `name`. Faults that are the user's to fix end in one line."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if {"-h", "--help"} & set(arguments):
        job, arguments = _help, [word for word in arguments if word not in ("-h", "--help", "-m", "--multirun")]
    if sys.version_info >= (3, 14):  # its argparse tries each help text out, and one of Hydra's is not a string
        ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    folders, arguments = config_folders(arguments)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then passes exceptions on
    escape_what_stdout_lacks()
    with _one_line_errors(name, arguments), reading_sizes(), _composing_once():
        # Lightning starts the other ranks with more overrides after sys.argv, and argparse wants no flag among them.
        sys.argv[1:] = flags + folders + [quoted(word, bool(flags)) for word in arguments if word not in flags]
        given = (re.sub(r"'[^']*'", "", argument).partition("=") for argument in sys.argv[1 + len(flags + folders) :])
        swept = [key.lstrip("+") for key, _, value in given if re.search(r"[,(]", value)]
        os.environ["GANZOO_SWEPT"] = " ".join(["model", *swept])  # for the names of the jobs' folders
        if not flags:
            job = _one_line_errors(name, arguments)(job)  # before Hydra can add a line of its own
        hydra.main("pkg://ganzoo.conf", name, version_base="1.3")(job)()
