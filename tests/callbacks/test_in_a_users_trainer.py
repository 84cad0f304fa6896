"""The models, the data module and the callbacks as Lightning's own parts, with no command round them."""

import csv
import os
import signal
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import LambdaCallback, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from support import (
    MODELS,
    UNSCORED,
    ganzoo_command,
    last_checkpoint,
    loader_for,
    output_of,
    photos,
    plain_trainer,
    summary,
)
from torch.utils.data import DataLoader

import ganzoo
from ganzoo import callbacks, models
from ganzoo.callbacks import FIDKID, BestCheckpoint, Budget, FinalEvaluation, LabelScores, LastCheckpoint
from ganzoo.data import ImageDataModule
from ganzoo.models import GAN, SAGAN, SSD, SYGAN, BiGAN


def orchard(**settings):
    return ImageDataModule(data="orchard", batch_size=8, options={"count": 40}, **settings)


def fast(every_n_steps=2, **settings):
    return FIDKID(metrics="fast", every_n_steps=every_n_steps, samples=8, **settings)


def column(logger, key):
    with Path(logger.log_dir, "metrics.csv").open() as file:
        return {int(row["step"]): float(row[key]) for row in csv.DictReader(file) if row.get(key)}


def assert_equal(first, second):
    for model in (first, second):
        model.prepare_for_inference()
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("name", MODELS)
def test_each_model_has_a_class_of_its_name(name):
    (kind,) = (getattr(models, own) for own in models.__all__ if getattr(getattr(models, own), "preset", "") == name)
    assert kind.__name__.lower().startswith(name) and issubclass(kind, pl.LightningModule)
    model = ganzoo.create(name, size="tiny", classes=3)
    assert type(model) is kind and model.spec == kind(size="tiny", classes=3).spec


def test_scores_and_losses_reach_the_logger_and_lightnings_own_checkpoints():
    model, logger = BiGAN(resolution=32, size="tiny", d_steps=2), CSVLogger(".")
    monitor = ModelCheckpoint("kept", monitor="fast/kid", every_n_train_steps=3, save_last=True)
    options = {"logger": logger, "log_every_n_steps": 4, "enable_checkpointing": True}
    trainer = plain_trainer(max_steps=7, callbacks=[fast(3), monitor], **options)
    trainer.fit(model, ImageDataModule(photos("photos", 12), resolution=32, batch_size=4))
    assert list(column(logger, "fast/fid")) == list(column(logger, "fast/kid")) == [3, 6, 7]
    assert list(column(logger, "loss/d")) == [2, 4, 6]
    assert float(monitor.best_model_score) == pytest.approx(min(column(logger, "fast/kid")[step] for step in (3, 6)))
    assert BiGAN.load_from_checkpoint("kept/last.ckpt").steps in (3, 6)


def test_scores_against_a_plain_loader_are_those_against_the_same_photos_in_a_folder():
    data, found = ImageDataModule(photos("photos", 12), resolution=32, batch_size=4), []
    data.setup()
    loader = DataLoader(data.dataset.train.images.take(range(12)) / 255, 5, shuffle=True)
    for source in (data, loader):
        model, scores = GAN(size="tiny", lr={"generator": 0}), fast()
        plain_trainer(max_steps=1, callbacks=[scores]).fit(model, source)
        found.append(scores.latest.scores)
    assert found[0] == pytest.approx(found[1], rel=1e-4)


@pytest.mark.parametrize(
    "name", ["bigbigan", *(pytest.param(own, marks=pytest.mark.slow) for own in ("sygan", "cyclegan", "ssd"))]
)
@pytest.mark.parametrize("stop", [2, 5])  # in the middle of an epoch, and at its end
def test_fit_resumes_exactly_from_lightnings_checkpoint(name, stop):
    def fit(steps, path=None):
        classes = {"sygan": 7, "ssd": 6}.get(name, 0)
        model, trainer = ganzoo.create(name, size="tiny", classes=classes), plain_trainer(max_steps=steps)
        model.schedule_steps = 6
        trainer.fit(model, orchard(flip=True), ckpt_path=path)
        trainer.save_checkpoint(f"{steps}.ckpt")
        assert model.steps == trainer.global_step == steps
        return model

    fit(stop)
    straight = fit(7)
    assert_equal(fit(7, f"{stop}.ckpt"), straight)
    torch.testing.assert_close(output_of(type(straight).load_from_checkpoint("7.ckpt")), output_of(straight))


def test_a_trainer_goes_on_from_a_commands_run_as_the_command_would():
    settings = [*UNSCORED, "model=sagan", "seed=4", "data.options.count=40"]
    ganzoo_command("train", *settings, "steps=4", "out=run")
    ganzoo_command("train", *settings, "steps=7", "out=straight")
    model = SAGAN(size="tiny")
    plain_trainer(max_steps=7).fit(model, orchard(), ckpt_path="run/checkpoints/last.ckpt")
    assert_equal(model, SAGAN.load_from_checkpoint("straight/checkpoints/last.ckpt"))
    with pytest.raises(ganzoo.UserError, match="holds a SAGAN"):
        BiGAN.load_from_checkpoint("run")


@pytest.mark.parametrize("name", [name for name in callbacks.__all__ if name not in ("BestCheckpoint", "LabelScores")])
def test_each_callback_works_alone(name):
    arguments = {"FIDKID": ["fast", 2, 8], "Budget": [3], "ScheduleFromTime": [1e-9]}.get(name, [])
    model, logger, own = GAN(size="tiny"), CSVLogger("."), getattr(callbacks, name)(*arguments)
    options = {"logger": logger, "enable_progress_bar": name == "ProgressBar", "default_root_dir": "run"}
    plain_trainer(max_epochs=2, callbacks=[own], **options).fit(model, loader_for(model))
    assert model.steps == (3 if name == "Budget" else 4)
    done = {
        "FIDKID": lambda: list(column(logger, "fast/kid")) == [2, 4],
        "LogLosses": lambda: column(logger, "images") == {4: 16},
        "LastCheckpoint": lambda: last_checkpoint("run")["ganzoo"]["steps"] == 4,
        "SampleGrids": lambda: os.listdir("run/samples") == ["samples_0000004.png"],
        "FinalEvaluation": lambda: os.listdir("run/samples") == ["samples.png"],
        "ScheduleFromTime": lambda: model.schedule_steps == 1,
    }
    assert name not in done or done[name]()


@pytest.mark.slow
def test_the_best_score_survives_a_resume_and_an_earlier_runs_files_survive_a_new_run():
    def fit(steps, path=None):
        own = [Budget(steps), fast(final_samples=12), BestCheckpoint(), LastCheckpoint(), FinalEvaluation()]
        model = GAN(size="tiny")
        plain_trainer(max_epochs=-1, callbacks=own, default_root_dir="run").fit(model, orchard(), ckpt_path=path)
        return model, own[1], own[-1].result

    fit(4)
    saved = last_checkpoint("run")
    saved["callbacks"]["Scores[fast]"] |= {"best_standing": [0.0, -1.0]}  # which no later step can beat
    torch.save(saved, "run/checkpoints/last.ckpt")
    model, scores, result = fit(8, "run/checkpoints/last.ckpt")
    assert model.steps == scores.best_step <= 4 and scores.scored_step == 8 and result.protocol["fake_count"] == 12
    assert fast().settings["samples"] == 500
    with pytest.raises(ganzoo.UserError, match="earlier run"):
        fit(2)
    assert last_checkpoint("run")["ganzoo"]["steps"] == 8


def test_a_signal_and_another_callbacks_stop_both_end_in_a_checkpoint():
    before = signal.getsignal(signal.SIGTERM)
    ways = {
        "signal": LambdaCallback(on_train_batch_start=lambda *_: signal.raise_signal(signal.SIGTERM)),
        "early": LambdaCallback(on_train_epoch_end=lambda trainer, _: setattr(trainer, "should_stop", True)),
    }
    for name, way in ways.items():
        model, own = GAN(size="tiny"), [callbacks.StopOnSignal(), LastCheckpoint(), way]
        plain_trainer(max_steps=9, callbacks=own, default_root_dir=name).fit(model, orchard())
        assert last_checkpoint(name)["ganzoo"]["steps"] == model.steps == {"signal": 1, "early": 5}[name]
    assert signal.getsignal(signal.SIGTERM) == before


@pytest.mark.slow
def test_label_scores_and_painters_read_the_data_modules_held_out_images():
    trainer = plain_trainer(max_steps=1, callbacks=[LabelScores()])
    trainer.fit(SSD(size="tiny", classes=6), orchard())
    painter = SYGAN(size="tiny", classes=7)
    plain_trainer(max_steps=1, callbacks=[scores := fast()]).fit(painter, orchard())
    assert "val/map" in trainer.callback_metrics and "kid" in scores.latest.scores
    assert "rot" in painter.classes and painter.sample(2).shape == (2, 3, 32, 32) and len(painter.seen) == 40


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (SSD(size="tiny", classes=6), fast(), orchard()), "Use LabelScores"),
        (lambda: (GAN(size="tiny"), FIDKID("fats"), orchard()), "Did you mean fast"),
        (lambda: FIDKID(every_n_steps=0), "whole number"),
        (lambda: (GAN(size="tiny"), BestCheckpoint(), orchard()), "needs scores"),
        (lambda: (model := SYGAN(size="tiny", classes=3), fast(), loader_for(model)), "ImageDataModule"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(ganzoo.UserError, match=message):
        model, callback, data = make()
        plain_trainer(max_steps=1, callbacks=[callback]).fit(model, data)


def test_a_runs_callbacks_follow_its_keys_through_a_resume_unless_they_were_set_apart():
    settings = [*UNSCORED, "model=gan", "callbacks.sample_grids.every_n_steps=3", "callbacks.final=null"]
    ganzoo_command("train", *settings, "steps=2", "out=run")
    ganzoo_command("train", "resume=run", "steps=7", "grid_every=5", "checkpoint.keep_every=4")
    assert sorted(os.listdir("run/samples")) == [f"samples_000000{step}.png" for step in (2, 3, 6, 7)]
    assert Path("run/checkpoints/step_0000004.ckpt").exists() and summary("run")["steps"] == 7
