"""Pictures from fixed inputs, in samples/ and on the tracker."""

from ganzoo.callbacks.base import RunCallback
from ganzoo.files.pictures import write_sheet
from ganzoo.tasks import task_of


class Previews(RunCallback):
    """samples/NAME_STEP.png as training goes, and at the end samples/NAME.png from the checkpoint that `run=` means."""

    def step(self) -> None:
        run = self.run
        if run.due(run.config["grid_every"]) or run.status == "finished":
            with run.off_the_clock():
                self._draw(f"_{run.steps:07d}")

    def end(self) -> None:
        if self.run.status in ("finished", "interrupted"):
            self._draw("")

    def _draw(self, suffix: str) -> None:
        run = self.run
        run.model.settle()
        if run.folder is not None:
            pictures = task_of(run.model).previews(run.data)
            for name, picture in pictures.items():
                write_sheet(picture, run.folder.samples / f"{name}{suffix}.png")
            if suffix:
                run.tracker.pictures(run.steps, pictures)
                if run.config["metrics"]["name"] == "none" and task_of(run.model).looks_collapsed(run.data):
                    run.warn_once("collapsed")
