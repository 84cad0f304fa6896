"""Scores the model as it trains, keeps the best checkpoint, and gives that one the final score."""

import time

from ganzoo import ranks
from ganzoo.callbacks.base import RunCallback
from ganzoo.metrics.scorer import Scorer
from ganzoo.models import checkpoint
from ganzoo.runs.state import Run
from ganzoo.tasks import task_of

TIME_SHARE = 0.15  # the most that scores during training may take, as a share of the training time
MOST_SCORES = 30  # under a budget in minutes


class Scoring(RunCallback):
    """Under a budget in steps alone it scores at fixed steps, so that runs repeat. Under minutes the clock decides."""

    def __init__(self, run: Run, scorer: Scorer) -> None:
        super().__init__(run)
        self.scorer = scorer
        self.cost = 0.0  # of one score, in seconds
        self.scored_at = run.record.train_seconds

    def start(self) -> None:
        self.scorer.device = self.run.model.device
        self.scorer.real  # noqa: B018  # now, so that a failure comes before the training and not after it
        if self.run.config["minutes"] is not None:
            self.cost = self.scorer.seconds_per_image() * self.run.config["metrics"]["curve_samples"]
        if self.run.status == "finished" and self.run.record.scored_step != self.run.steps:
            self.score()  # a resume that has no step left to make

    def _affordable(self) -> bool:
        record, budget = self.run.record, 60 * self.run.config["minutes"]
        # Each score is paid for by the training before it, and enough is left to pay for the last step's.
        gap = max(self.cost / TIME_SHARE, budget / MOST_SCORES)
        return record.train_seconds - self.scored_at >= gap and budget - record.train_seconds >= gap

    def step(self) -> None:
        run = self.run
        if run.config["minutes"] is None:
            due = run.due(run.config["score_every"])
        else:
            due = run.status == "running" and run.due(10) and ranks.anywhere([self._affordable()], run.model.device)[0]
        if due or run.status == "finished":
            self.score()

    def score(self) -> None:
        run, record = self.run, self.run.record
        with run.off_the_clock():
            started = time.monotonic()
            samples = run.config["metrics"]["curve_samples"]
            run.latest = task_of(run.model).score(self.scorer, run.classes, samples, seed=0, final=False)
            self.cost, self.scored_at = time.monotonic() - started, record.train_seconds
            record.curve_seconds += self.cost
            record.scored_step = run.steps
            run.values |= run.latest.logged()
            better = record.best_standing is None or run.latest.standing < record.best_standing
            if ranks.anywhere([better], run.model.device)[0]:
                record.best_step, record.best_standing = run.steps, run.latest.standing
                run.save("best", resumable=False)
        for flag in run.latest.flags if run.status == "running" else []:
            run.warn_once(flag)


class FinalScore(RunCallback):
    """Scores best.ckpt on more samples, from other latents than it was picked on. The model is left as that one."""

    def __init__(self, run: Run, scorer: Scorer) -> None:
        super().__init__(run)
        self.scorer = scorer

    def end(self) -> None:
        run, model = self.run, self.run.model
        if run.status != "finished":
            return
        best = None
        if run.folder is not None and run.folder.best.exists():
            best = checkpoint.read(run.folder.best)
        if best := model.trainer.strategy.broadcast(best):
            model.load_state_dict(best["state_dict"])
            model.on_load_checkpoint(best)
            run.record.best_step = model.steps
        run.final = task_of(model).score(self.scorer, run.classes, run.config["metrics"]["samples"], seed=0, final=True)
