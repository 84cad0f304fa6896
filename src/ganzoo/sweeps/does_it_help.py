"""The study of whether more data helps a judge: its stages, which depend on the set, and its results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from ganzoo.core import Config, Count, UserError, check, list_of, whole
from ganzoo.core.console import say
from ganzoo.data.dataset import Dataset
from ganzoo.data.opening import open_data
from ganzoo.data.readers import reader_of
from ganzoo.metrics.result import Result
from ganzoo.sweeps.contrast import ARMS, Contrast
from ganzoo.sweeps.probe import Probe
from ganzoo.training.summary import read_summary

FEW_GROUPS = 30  # with fewer different validation photos than this, a set is cross-validated
SCORES = {"ssd": "map_50", "unet": "miou_foreground", "probe": "accuracy"}
_Overrides = Annotated[list, list_of(Any, "a list of overrides")]


class _Settings:
    judge: Literal["auto", "ssd", "unet", "probe"]
    arms: (
        Annotated[
            list,
            list_of(
                Literal["augmented", "pasted", "generated", "both"], "a list of: augmented, pasted, generated, both"
            ),
        ]
        | None
    )
    repeats: Annotated[int, whole(2, 20)]
    cross_validate: Literal["auto", True, False]
    steps: Count
    generator_steps: Count
    samples: Count
    judge_overrides: _Overrides | None
    generator_overrides: _Overrides | None
    augmentation: _Overrides


class DoesItHelp:
    """Each repeat has its own seed and its own generator, which never sees that repeat's validation photos."""

    def __init__(self, config: Config, folder: Path) -> None:
        check(_Settings, study := config["study"], "study.")
        self.config, self.study, self.folder = config, study, folder
        labelled = "boxes" in reader_of(config["data"]).offers
        self.judge = study["judge"] if study["judge"] != "auto" else "ssd" if labelled else "probe"
        if self.judge != "probe" and not labelled:
            raise UserError(f"study.judge={self.judge} needs masks or boxes. Give data=masks or data=boxes.")
        if self.judge == "probe" and config["metrics"]["name"] == "none":
            raise UserError("A probe reads a network's features, and metrics=none names none. Choose metrics=dinov2.")
        if config["data"]["fold"]:
            raise UserError("The study makes its own folds. Leave out data.fold, and give study.cross_validate=true.")
        if config["seeds"]:
            raise UserError("Each repeat has a seed of its own. Leave out seeds=, and give study.repeats.")
        asked = {"real", *(study["arms"] or []), *["extra"] * bool(config["data"]["extra"])}
        self.arms = [arm for arm in ARMS if arm in asked and (arm, self.judge) != ("pasted", "probe")]
        if len(self.arms) < 2:
            raise UserError("There is nothing to compare with the real photos. Give study.arms or data.extra.")
        self.cross_validated = False
        self.cross_validated = self._needs_folds(self._data(0))
        self.repeats = range(study["repeats"])

    def _needs_folds(self, data: Dataset) -> bool:
        if self.judge == "probe" and len(data.names) < 2:
            raise UserError(
                f"{data.train.images.title} has one class. Give a folder for each class, or labelled photos."
            )
        if data.val is None:
            return True
        groups = len(np.unique(data.val.groups_of(np.arange(len(data.val)))))
        return groups < FEW_GROUPS if self.study["cross_validate"] == "auto" else self.study["cross_validate"]

    def _fold(self, repeat: int) -> list[int] | None:
        return [repeat + 1, self.study["repeats"]] if self.cross_validated else None

    def _data(self, repeat: int, extra: str | None = None) -> Dataset:
        settings = self.config["data"] | {"extra": extra, "fold": self._fold(repeat), "pyramid": False}
        if self.judge == "probe":
            return open_data(settings | {"classes": settings["classes"] or True}, "images", complete=True)
        return open_data(settings | {"fit": "stretch"}, "boxes")

    def _generator(self) -> list[str]:
        study, minutes = self.study, self.study["minutes"]
        budget = ["steps=null", f"minutes={minutes}"]
        if minutes is None:
            budget = ["minutes=null", f"steps={study['generator_steps']}", f"schedule_steps={study['generator_steps']}"]
        recipe = ["experiment=defects", "data.pyramid=true"]
        if self.judge == "probe":
            recipe = ["experiment=quick", f"data.classes={self.config['data']['classes'] or 'true'}"]
        return [*recipe, *budget, "metrics=none", *(study["generator_overrides"] or [])]

    def _stages_of(self, repeat: int) -> dict[str, list[str]]:
        study, arms, seed = self.study, self.arms, f"seed={self.config['seed'] + repeat}"
        own = [seed, *([f"data.fold={fold}".replace(" ", "")] if (fold := self._fold(repeat)) else [])]
        stages, count = {}, study["samples"]
        draw = ["sample", f"run={{generator_{repeat}}}", f"n={count}", seed, "overwrite=true"]
        if {"generated", "both"} & set(arms):
            stages["generator"] = [*self._generator(), *own]
        if "generated" in arms or ("both" in arms and self.judge == "probe"):
            stages["generated_set"] = draw
        if self.judge == "probe":
            return stages
        if "pasted" in arms:
            stages["pasted_set"] = ["prepare", f"paste={count}", "overwrite=true", *own]
        if "both" in arms:
            stages["both_set"] = [*draw, "paste=0.5"]
        steps = [f"steps={study['steps']}", f"schedule_steps={study['steps']}", f"score_every={study['steps']}"]
        judge = [f"model={self.judge}", "minutes=null", *steps, "metrics.curve_samples=8", *own]
        more = {arm: [f"data.extra={{{arm}_set_{repeat}}}"] for arm in ("pasted", "generated", "both")}
        more |= {
            "real": [],
            "augmented": study["augmentation"],
            "extra": [f"data.extra={self.config['data']['extra']}"],
        }
        return stages | {arm: [*judge, *(study["judge_overrides"] or []), *more[arm]] for arm in arms}

    def stages(self) -> dict[str, list[str]]:
        return {f"{name}_{own}": words for own in self.repeats for name, words in self._stages_of(own).items()}

    def shared(self, overrides: Sequence[str], data_choice: str) -> list[str]:
        """Those of the command's overrides that every stage gets."""
        own = ("study.", "data.extra=", "data=")
        return [f"data={data_choice}", *(word for word in overrides if not word.startswith(own))]

    def _probed(self, repeat: int) -> dict[str, Result]:
        say(f"Probing repeat {repeat + 1} of {len(self.repeats)}")
        probe, arms = Probe(self._data(repeat), self.config, self.config["seed"] + repeat), set(self.arms)
        views = probe.augmented() if arms & {"augmented", "both"} else []
        paths = {"extra": self.config["data"]["extra"]} if "extra" in arms else {}
        paths |= {"generated": str(self.folder / f"generated_set_{repeat}")} if arms & {"generated", "both"} else {}
        extras = {
            arm: probe.examples(split) for arm, path in paths.items() if (split := self._data(repeat, path).extra)
        }
        return {
            arm: probe.result(views * (arm in ("augmented", "both")), extras.get("generated" if arm == "both" else arm))
            for arm in self.arms
        }

    def _trained(self, repeat: int) -> dict[str, Result]:
        return {arm: Result.from_dict(read_summary(self.folder / f"{arm}_{repeat}")) for arm in self.arms}

    def contrast(self) -> Contrast:
        """Once the stages have finished."""
        each, score = (
            list(map(self._probed if self.judge == "probe" else self._trained, self.repeats)),
            SCORES[self.judge],
        )
        if any(score not in own["real"].scores for own in each):
            raise UserError("Some of the validation photos have no objects among them to score. Label more.")
        return Contrast({arm: [own[arm] for own in each] for arm in self.arms}, score, self.cross_validated)
