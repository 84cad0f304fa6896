"""Scores a model as it trains: by FID and KID if it draws images, and by mIoU or mAP if it reads them.

This file decides when to score and where the scores go. `tasks.fid_kid` measures the samples.
"""

import time
from typing import Any

import pytorch_lightning as pl

from ganzoo.callbacks.status import due, on_any_rank, status, zoo_model
from ganzoo.core import Count, Positive, UserError, check
from ganzoo.core.console import warn
from ganzoo.data.dataset import Dataset
from ganzoo.data.module import training_data
from ganzoo.metrics.display import ADVICE
from ganzoo.metrics.result import Result
from ganzoo.metrics.settings import SampleCount
from ganzoo.models.base import ZooModule
from ganzoo.runtime import ranks
from ganzoo.tasks import Evaluator, task_of

TIME_SHARE = 0.15  # the most that scores during training may take, as a share of the training time
MOST_SCORES = 30  # under a budget in minutes
STATE = ("scored_step", "best_step", "best_standing", "seconds")


class Scores(pl.Callback):
    """It scores `samples` images every `every_n_steps`, and at the last step.

    Given the run's budget in `minutes`, it goes by the clock instead. `metrics` is the feature network, and `reference`
    the most real images. `final_samples` and `validation` are the counts of a `FinalEvaluation`.
    """

    of_images: bool  # whether it suits the models that draw images, or those that read them

    def __init__(
        self,
        metrics: str = "inception",
        every_n_steps: Count = 1000,
        samples: SampleCount = 200,
        *,
        reference: SampleCount | None = 1000,
        final_samples: SampleCount = 500,
        validation: Count | None = None,
        minutes: Positive | None = None,
        weights: str | None = None,
        judge: str | None = None,
    ) -> None:
        check(Scores, locals())
        self.every_n_steps, self.minutes = every_n_steps, minutes
        self.settings: dict[str, Any] = {"name": metrics, "weights": weights, "judge": judge, "validation": validation}
        self.settings |= {"curve_samples": samples, "samples": final_samples, "reference": reference}
        self.evaluator: Evaluator | None = None
        self.latest = Result()
        self.scored_step: int | None = None
        self.best_step: int | None = None
        self.best_standing: list[float] | None = None
        self.seconds = 0.0  # spent on scores so far
        self._model: ZooModule | None = None
        self._warned: set[str] = set()

    @property
    def state_key(self) -> str:
        return f"Scores[{self.settings['name']}]"

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in STATE}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update({name: state_dict[name] for name in STATE})

    def prepare(self, model: ZooModule, data: Dataset) -> None:
        """Load the feature network. The train command calls this first, so that a failure leaves no run folder."""
        if (task := task_of(model)).draws_images != self.of_images:
            other = "FIDKID" if task.draws_images else "LabelScores"
            raise UserError(f"{type(self).__name__} cannot score a {model.spec['name']}. Use {other}.")
        self.evaluator, self._model = task.evaluator(data, self.settings), model

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._model is not (model := zoo_model(pl_module)):
            self.prepare(model, training_data(trainer, self.settings["reference"] or 50_000))
        self._model = None  # another fit may have other data
        if self.evaluator is not None:
            self._cost, self._scored_at = self.evaluator.ready(), model.clock.seconds
            if status(trainer) == "finished" and self.scored_step != model.steps:  # no step is left to make
                self._score(trainer, model, self.evaluator)

    def _affordable(self, seconds: float, budget: float) -> bool:
        """Each score is paid for by the training before it, and enough is left to pay for the last step's."""
        gap = max(self._cost / TIME_SHARE, budget / MOST_SCORES)
        return seconds - self._scored_at >= gap and budget - seconds >= gap

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, *_: Any) -> None:
        model, now = zoo_model(pl_module), status(trainer)
        if self.evaluator is None:
            return
        if self.minutes is None:
            wanted = due(model, self.every_n_steps)
        else:
            affordable = now == "running" and self._affordable(model.clock.seconds, 60 * self.minutes)
            wanted = model.steps % 10 == 0 and on_any_rank(model, affordable) and due(model, 10)
        if wanted or now == "finished":
            self._score(trainer, model, self.evaluator)
            model.log_dict(self.latest.logged(), logger=False, batch_size=1)  # for callbacks that monitor a score

    def _score(self, trainer: pl.Trainer, model: ZooModule, evaluator: Evaluator) -> None:
        with model.clock.paused(model.device):
            started = time.monotonic()
            self.latest = evaluator.score(final=False)
            self._cost, self._scored_at = time.monotonic() - started, model.clock.seconds
            self.seconds, self.scored_step = self.seconds + self._cost, model.steps
            better = not evaluator.picks or self.best_standing is None or self.latest.standing < self.best_standing
            if ranks.anywhere([better], model.device)[0]:
                self.best_step, self.best_standing = model.steps, self.latest.standing
            # Lightning passes on what `log` was given only every log_every_n_steps, and then again and again.
            for logger in trainer.loggers if model.logs_itself else []:
                logger.log_metrics(self.latest.logged(), model.steps)
        for flag in self.latest.flags if trainer.is_global_zero and status(trainer) == "running" else []:
            if flag not in self._warned:
                self._warned.add(flag)
                warn(f"at step {model.steps:,} {ADVICE[flag]}")


class FIDKID(Scores):
    """Logs FID, KID and the other image scores against the Trainer's data, under keys such as fast/fid and fast/kid."""

    of_images = True


class LabelScores(Scores):
    """Logs a U-Net's mIoU or a detector's mAP on held-out images, under keys such as val/miou and val/map."""

    of_images = False
