"""Scores the model as it trains, keeps the best checkpoint, and gives that one the final score."""

import time

from ganzoo.callbacks.base import RunCallback
from ganzoo.files.pictures import write_sheet
from ganzoo.models import checkpoint
from ganzoo.runtime import ranks
from ganzoo.tasks.task import Examiner
from ganzoo.training.state import Run

TIME_SHARE = 0.15  # the most that scores during training may take, as a share of the training time
MOST_SCORES = 30  # under a budget in minutes


class Scoring(RunCallback):
    """Under a budget in steps alone it scores at fixed steps, so that runs repeat. Under minutes the clock decides."""

    def __init__(self, run: Run, examiner: Examiner) -> None:
        super().__init__(run)
        self.examiner = examiner
        self.cost = 0.0  # of one score, in seconds
        self.scored_at = run.record.train_seconds

    def start(self) -> None:
        self.cost = self.examiner.ready()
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
            run.latest = self.examiner.score(final=False)
            self.cost, self.scored_at = time.monotonic() - started, record.train_seconds
            record.curve_seconds += self.cost
            record.scored_step = run.steps
            run.values |= run.latest.logged()
            better = (
                not self.examiner.picks or record.best_standing is None or run.latest.standing < record.best_standing
            )
            if ranks.anywhere([better], run.model.device)[0]:
                record.best_step, record.best_standing = run.steps, run.latest.standing
                run.save("best", resumable=False)
        for flag in run.latest.flags if run.status == "running" else []:
            run.warn_once(flag)


class FinalScore(RunCallback):
    """Scores best.ckpt on other inputs than it was picked on. The model is left as that one."""

    def __init__(self, run: Run, examiner: Examiner) -> None:
        super().__init__(run)
        self.examiner = examiner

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
        run.final = self.examiner.score(final=True)
        if run.folder is not None:
            for name, picture in self.examiner.pictures().items():
                write_sheet(picture, run.folder.samples / f"{name}.png")
