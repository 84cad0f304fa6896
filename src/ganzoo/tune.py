"""python -m ganzoo.tune: find the best model and settings for a set, with an equal share of the search for each."""

import sys
import time
from collections import Counter

from hydra import compose
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from ganzoo.cli.launch import given_keys, launch, load_libraries
from ganzoo.config.keys import words
from ganzoo.config.presets import choose_size
from ganzoo.core import Config, Count, Positive, UserError, check
from ganzoo.data.readers import check_paths, reader_of
from ganzoo.files.paths import output_path
from ganzoo.training.config import checked_training

OWN_KEYS = ("minutes", "models", "model", "repeats", "cores", "candidates", "out", "seed", "size", "hydra")
MINUTES_PER_MODEL = 20  # of one core or GPU, with models=auto


def _models(config: Config, given: list[str], slots: int) -> list[str]:
    usual = config["candidates"][reader_of(config["data"]).offers[0]]
    if config["models"] == "auto" and {"model", "experiment"} & set(given):
        return [HydraConfig.get().runtime.choices["model"]]
    if config["models"] == "auto":
        return usual[: max(2, int(slots * config["minutes"] / MINUTES_PER_MODEL))]
    names = usual if config["models"] == "all" else list(dict.fromkeys(words(config["models"])))
    if "model" in given or not names or not all(name.replace("-", "_").isidentifier() for name in names):
        raise UserError("Name the models in one place, such as models=vaegan+sagan.")
    return names


def _configs(models: list[str], shared: list[str]) -> dict[str, Config]:
    return {name: checked_training(compose("train", [f"model={name}", *shared])) for name in models}


def tune(composed: DictConfig) -> None:
    started, given, config = time.monotonic(), given_keys(), checked_training(composed)
    check({"minutes": Positive, "repeats": Count}, config)
    if stray := next((key for key in ("steps", "resume", "init", "stages", "seeds") if config[key]), None):
        raise UserError(f"tune takes no {stray}=. Its budget is minutes=, and the same command with its out= goes on.")
    check_paths(config["data"])

    load_libraries()
    from ganzoo.sweeps.sweep import workers_for
    from ganzoo.sweeps.tuning import Tuning

    choose_size(composed)
    tasks = HydraConfig.get().overrides.task
    shared = [word for word, key in zip(tasks, given, strict=True) if key.partition(".")[0] not in OWN_KEYS]
    shared += [word for word, key in zip(tasks, given, strict=True) if key.startswith("model.")]
    shared += [f"size={composed.size}"] + [f"metrics={config['metrics']['name']}"] * ("metrics" not in given)
    workers = workers_for(config)
    names = _models(config, given, workers.runs)
    models = _configs(names, shared)
    if len(sides := Counter(own["data"]["resolution"] for own in models.values())) > 1:  # or they cannot be ranked
        shared.append(f"data.resolution={sides.most_common(1)[0][0]}")
        models = _configs(names, shared)
    Tuning(output_path(config["out"], "tune"), config, models, shared, workers, started).run()


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if {"-m", "--multirun"} & set(arguments):
        sys.exit("Error: tune is a sweep already. Leave out -m, and join the models by +: models=vaegan+sagan.")
    launch("tune", tune, arguments)


if __name__ == "__main__":
    main()
