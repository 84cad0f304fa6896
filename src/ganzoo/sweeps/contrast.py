"""The verdict of does_it_help: how each arm's score differs from that of real data alone, and how sure that is."""

import numpy as np

from ganzoo.core import Config
from ganzoo.core.console import say, table
from ganzoo.metrics.intervals import Change, Part, margin, moderated
from ganzoo.metrics.result import Result, jackknife

# From the least work to the most. A later arm is advised only if it is clearly better.
ARMS = {
    "real": "the real photos alone",
    "augmented": "stronger augmentation",
    "pasted": "pasted defects",
    "extra": "the set in data.extra",
    "generated": "the GAN's pictures",
    "both": "the GAN's pictures together with {cheap}",
}
TITLES = {"map_50": "mAP@0.5", "miou_foreground": "foreground mIoU", "accuracy": "accuracy"}
POWER = 1.43  # a true change of this many margins is told from zero four times in five


class Contrast:
    """Each arm has a result for each repeat. Within a repeat, all arms share the seed and the validation photos.

    With `cross_validated`, each repeat has other validation photos, and otherwise all have the same.
    """

    def __init__(self, results: dict[str, list[Result]], score: str, cross_validated: bool) -> None:
        self.score, self.cross_validated = score, cross_validated
        self.values = {arm: np.array([own.scores[score] for own in each]) for arm, each in results.items()}
        self.folds = {arm: [np.array(own.folds.get(score, [])) for own in each] for arm, each in results.items()}

    def _over_repeats(self, arm: str, base: str) -> Part:
        changes = self.values[arm] - self.values[base]
        return float(changes.var(ddof=1)) / len(changes), len(changes) - 1

    def _over_photos(self, arm: str, base: str) -> list[Part]:
        each = [own - theirs for own, theirs in zip(self.folds[arm], self.folds[base], strict=True)]
        each = each if self.cross_validated else [np.mean(each, 0)]
        return [((jackknife(own.tolist()) / len(each)) ** 2, len(own) - 1) for own in each if len(own) > 1]

    def between(self, arm: str, base: str = "real") -> Change:
        """The variance over repeats, which holds the generator's luck, is added to a jackknife's over the photos."""
        own = self._over_repeats(arm, base)
        others = [self._over_repeats(other, base) for other in self.values if other not in (arm, base)]
        parts = [moderated(own, others) or own, *self._over_photos(arm, base)]
        return Change(float((self.values[arm] - self.values[base]).mean()), margin(parts))

    @property
    def changes(self) -> dict[str, Change]:
        return {arm: self.between(arm) for arm in ARMS if arm in self.values and arm != "real"}

    @property
    def advised(self) -> str:
        best = "real"
        for arm, change in self.changes.items():
            if change.is_gain and (best == "real" or self.between(arm, best).is_gain):
                best = arm
        return best

    def in_words(self, arm: str) -> str:
        return ARMS[arm].format(cheap=ARMS["augmented" if self.score == "accuracy" else "pasted"])

    @property
    def advice(self) -> str:
        changes, best, title = self.changes, self.advised, TITLES[self.score]
        if best == "real":
            least = POWER * np.median([own.margin for own in changes.values()])
            return (
                f"Train on the real photos alone: nothing clearly raised {title}, though a gain below about "
                f"{least:.2f} could have been missed."
            )
        rest = ", and the GAN did not clearly do better" * (
            "generated" in changes and best not in ("generated", "both")
        )
        return f"Train with {self.in_words(best)}: that changed {title} by {changes[best]}{rest}."

    def as_dict(self) -> Config:
        arms = {
            arm: {"title": self.in_words(arm), "mean": float(own.mean()), "repeats": own.tolist()}
            for arm, own in self.values.items()
        }
        for arm, change in self.changes.items():
            arms[arm] |= change._asdict() | {"detectable": POWER * change.margin}
        verdict: Config = {
            "advice": self.advice,
            "advised": self.advised,
            "score": self.score,
            "title": TITLES[self.score],
        }
        verdict["arms"] = arms
        if {"generated", "pasted"} <= arms.keys():
            verdict["generated_over_pasted"] = self.between("generated", "pasted")._asdict()
        return verdict | {"cross_validated": self.cross_validated}

    def show(self) -> None:
        changes, repeats = self.changes, len(self.values["real"])
        where = "each validated on another part of the set" if self.cross_validated else "on the validation photos"
        say(f"\nMeans of {repeats} repeats, {where}:", "bold")
        rows = [[self.in_words("real"), f"{self.values['real'].mean():.3f}", "", ""]]
        for arm, own in changes.items():
            rows.append([self.in_words(arm), f"{self.values[arm].mean():.3f}", str(own), f"{POWER * own.margin:.3f}"])
        table(["trained with", TITLES[self.score], "change (95%)", "detectable"], rows)
        if {"generated", "pasted"} <= changes.keys():
            say(f"The GAN against pasting: {self.between('generated', 'pasted')}")
        say(self.advice, "bold")
