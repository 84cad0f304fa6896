"""The score and the pictures that a run ends with."""

import time

import pytorch_lightning as pl

from ganzoo.callbacks.checkpoints import BestCheckpoint, path_of
from ganzoo.callbacks.sample_grids import MOST_SHOWN, write_pictures
from ganzoo.callbacks.scores import Scores
from ganzoo.callbacks.status import find, status, zoo_model
from ganzoo.data.module import training_data
from ganzoo.metrics.result import Result
from ganzoo.models import checkpoint
from ganzoo.tasks import task_of


class FinalEvaluation(pl.Callback):
    """Draws samples/samples.png, and has the Trainer's scores make a `result` on other inputs than they went by.

    With a `BestCheckpoint`, both are of best.ckpt, and the model is left as that one. So this must come last.
    """

    def __init__(self) -> None:
        self.result = Result()
        self.seconds = 0.0  # that the score took

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        model, scores, now = zoo_model(pl_module), find(trainer, Scores), status(trainer)
        if now == "diverged":
            return
        pictures = {}
        if now != "interrupted" and scores is not None and scores.evaluator is not None:
            path = path_of(trainer, "best")
            kept = trainer.is_global_zero and find(trainer, BestCheckpoint) is not None and path.exists()
            if best := trainer.strategy.broadcast(checkpoint.read(path) if kept else None):
                model.load_state_dict(best["state_dict"])
                model.load_counters(best)
            scores.best_step = model.steps
            started = time.monotonic()
            self.result = scores.evaluator.score(final=True)
            self.seconds = time.monotonic() - started
            pictures = scores.evaluator.pictures() if trainer.is_global_zero else {}
        model.prepare_for_inference()
        if trainer.is_global_zero:
            write_pictures(trainer, pictures | task_of(model).previews(training_data(trainer, MOST_SHOWN)))
