"""The ranges that a model declares for its settings under `recipe.search`, and Optuna's next choice within them."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import optuna

from ganzoo.config.keys import flattened
from ganzoo.config.presets import unused_sections
from ganzoo.core import Config, UserError, stream, suggestion

RANDOM_TRIALS = 4  # before the sampler goes by earlier results


class Range(NamedTuple):
    """Either some `choices`, or from `usual / factor` to `usual * factor`, evenly in the logarithm."""

    usual: Any
    factor: float = 1.0
    choices: tuple[Any, ...] = ()

    def suggested(self, trial: optuna.Trial, key: str) -> Any:
        if self.choices:
            return trial.suggest_categorical(key, self.choices)
        low, high = sorted((self.usual / self.factor, self.usual * self.factor))
        return min(max(float(f"{trial.suggest_float(key, low, high, log=True):.2g}"), low), high)


def ranges_of(config: Config, fixed: Collection[str]) -> dict[str, Range]:
    """By the keys of train. Those that are `fixed`, zero, or of a part that is not attached are left out."""
    values, unused, ranges = dict(flattened(config)), unused_sections(config), {}
    for name, declared in flattened(config["model"]["recipe"].get("search") or {}):
        key, place = "data.batch_size" if name == "batch_size" else f"model.{name}", f"model.recipe.search.{name}"
        if declared is None or key in fixed or unused & set(name.split(".")):
            continue
        if key not in values:
            raise UserError(f"{place} is the range of {key}, which is not a setting. {suggestion(key, values)}")
        usual = values[key]
        if isinstance(declared, list) and declared and not any(isinstance(own, list | dict) for own in declared):
            ranges[key] = Range(usual, choices=tuple(dict.fromkeys([usual, *declared])))
        elif type(declared) not in (int, float) or not 1 < declared <= 1e6 or type(usual) not in (int, float):
            raise UserError(
                f"{place}={declared} is not valid. Give a list of values, or for a number a factor above 1."
            )
        elif isinstance(usual, int) and usual > 0:  # a count keeps its place among the powers of two
            steps = [2.0**power for power in range(-20, 21) if 1 / declared <= 2.0**power <= declared]
            ranges[key] = Range(usual, choices=tuple(int(usual * own) for own in steps if usual * own % 1 == 0))
        elif usual > 0:
            ranges[key] = Range(usual, declared)
    return ranges


def next_settings(ranges: dict[str, Range], best_first: Sequence[Config], seed: int, trial: str) -> Config:
    """The choice of a tree-structured Parzen estimator (Bergstra et al. 2011), given earlier trials' settings.

    It is told only their order, which a trial that diverged has too.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    own_seed = int(stream(seed, 0, f"trial {trial}").integers(2**31))
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=own_seed))

    def asked() -> tuple[optuna.Trial, Config]:
        new = study.ask()
        return new, {key: own.suggested(new, key) for key, own in ranges.items()}

    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        for place, settings in enumerate(best_first):
            study.enqueue_trial({key: settings.get(key, own.usual) for key, own in ranges.items()})
            study.tell(asked()[0], place)
    return asked()[1]
