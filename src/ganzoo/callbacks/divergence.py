"""Stops a run whose updates are no longer finite."""

from ganzoo.callbacks.base import RunCallback

PATIENCE = 10


class Divergence(RunCallback):
    """The model skips an update that is not finite. After PATIENCE steps of that in a row it will not recover."""

    def step(self) -> None:
        run = self.run
        # Reading the count makes the host wait for a GPU, so not on every step.
        if run.steps % PATIENCE and run.status == "running":
            return
        skipped = int(run.model.skipped)
        if skipped >= (min(PATIENCE, run.steps // 2) if run.status == "finished" else PATIENCE) and skipped:
            run.status = "diverged"
            run.model.trainer.should_stop = True
