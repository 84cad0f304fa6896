"""What a run says when it starts and when it ends."""

import pytorch_lightning as pl

from ganzoo.core.console import budget_in_words, say, warn
from ganzoo.core.geometry import in_words, resolution_of
from ganzoo.files.paths import shell_word
from ganzoo.metrics.display import show
from ganzoo.runtime.hardware import unsupported_card
from ganzoo.tasks import task_of
from ganzoo.training.config import own_modules
from ganzoo.training.run import Run


def opening(run: Run, trainer: pl.Trainer) -> None:
    assert run.folder is not None
    config, attached = run.config, run.config["model"]["attached"]
    extras = f" with {', '.join(attached)}" if attached else ""
    parameters = run.model.trained_parameters()
    say(f"Model: {config['model']['name']}{extras}, size={config['size']}, {parameters:,} parameters")
    if run.model.geometry.patch:
        layout = in_words(resolution_of(run.model.geometry.layout))
        say(f"It learns whole pictures at {layout}, and an upsampler learns their detail (model.base_resolution).")
    if config["data"].get("pyramid"):
        say("It learns on crops round the objects, each at a scale that fits it (data.pyramid).")
    budget = budget_in_words(config)
    where = f"{trainer.world_size} × " * (trainer.world_size > 1) + trainer.strategy.root_device.type
    if config["trainer"]["accelerator"] == "auto" and (fault := unsupported_card()):
        warn(fault)
    start = f"Resuming at step {run.steps:,}, up to" if run.steps else "Training for"
    say(f"{start} {budget} on {where} ({trainer.precision}), in {run.folder.path}")


def _command(run: Run, name: str, key: str, *rest: str) -> str:
    """A command line that names this run."""
    assert run.folder is not None
    sections = {"train": (), "evaluate": ("model", "data")}.get(name, ("model",))
    trust = [f"trust={'+'.join(modules)}"] if (modules := own_modules(run.config, *sections)) else []
    return " ".join([f"python -m ganzoo.{name}", shell_word(key, run.folder.path), *trust, *rest])


def closing(run: Run) -> None:
    assert run.folder is not None
    folder, clock = run.folder, run.model.clock
    say(f"\nTrained {run.steps:,} steps in {clock.seconds:,.0f} s, at {clock.images_per_second:,.0f} images/s.", "bold")
    if run.final.scores:
        say(f"Scores of the best checkpoint, from step {run.scores.best_step or run.steps:,}:")
        show(run.final)
    say(f"\nLook at the pictures: {folder.samples / 'samples.png'}", "bold")
    for title, name, keys in task_of(run.model).next_steps:
        say(f"{title + ':':15}{_command(run, name, 'run', keys)}")
    longer = (f"{key}={2 * run.config[key]:.12g}" for key in ("steps", "minutes") if run.config[key] is not None)
    say(f"Train longer:  {_command(run, 'train', 'resume', *longer)}")


def interruption(run: Run) -> str:
    if run.folder is None or not run.folder.last.exists():
        return "Stopped before training began."
    return f"Stopped, with step {run.saved_step:,} saved. To go on:\n{_command(run, 'train', 'resume')}"


def divergence(run: Run) -> str:
    assert run.folder is not None
    return (
        f"Training diverged: from step {run.steps - int(run.model.skipped) + 1:,} on, updates were NaN or infinite. "
        f"{run.folder.last} holds step {run.saved_step:,}, which is finite. "
        "Try lower rates (model.lr.*), add=r1, or trainer.precision=32-true."
    )
