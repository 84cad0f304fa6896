"""The studies that ship, at size=tiny. Their stages run in this process, which saves importing torch for each."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sets import plates, put
from support import TINY, ganzoo_command, last_checkpoint, models_of, noise_image, photos, refusal, summary

from ganzoo.config.compose import composed, plain
from ganzoo.sweeps.sweep import study_jobs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("stages_in_this_process")]
FEW = ["data=orchard", "data.options.count=40", "metrics.samples=8", "metrics.curve_samples=8", "steps=2", "out=study"]


def test_fruit_study():
    output = ganzoo_command("train", "experiment=fruit_study", *TINY, "metrics=fast", *FEW, "seeds=null")
    runs = {path.name: summary(path) for path in Path("study").iterdir() if path.is_dir() and path.name != "judge"}
    assert len(runs) == len({run["parameters"] for run in runs.values()}) == 8
    assert all(run["scores"].keys() >= {"kid", "miou", "edit_kid", "edit_miou"} for run in runs.values())
    assert output.count("Ranked by KID") == 1


def verdict_of(*settings):
    output = ganzoo_command("train", "experiment=does_it_help", *TINY, "study.repeats=2", "out=study", *settings)
    verdict = json.loads(Path("study/contrast.json").read_text())
    assert " ".join(output.split()).endswith(verdict["advice"])
    return verdict


def test_does_it_help_pairs_its_arms_and_keeps_each_fold_from_its_generator():
    verdict = verdict_of(
        "data=masks",
        f"data.root={plates()}",
        "steps=2",
        "study.generator_steps=2",
        "study.samples=9",
        "study.judge_overrides=[data.zoom=[1,2], data.color=0.1]",
    )
    assert verdict["cross_validated"] and list(verdict["arms"]) == ["real", "augmented", "pasted", "generated", "both"]
    runs = {arm: [summary(f"study/{arm}_{repeat}") for repeat in range(2)] for arm in verdict["arms"]}
    assert len({own["protocol"]["reference_digest"] for each in runs.values() for own in each}) == 2
    assert len({own["training_digest"] for each in runs.values() for own in each}) == 8  # but for the augmented ones
    assert verdict["arms"]["both"]["repeats"] == [own["scores"]["map_50"] for own in runs["both"]]
    assert last_checkpoint("study/real_1")["run"]["config"]["data"]["zoom"] == [1, 2]
    assert verdict["advice"] in Path("study/report.html").read_text()
    others = ["model=ssd", "data=masks", "data.root=plates", "data.fold=[2,2]", "data.extra=study/generated_set_0"]
    assert "flattered" in refusal("train", *TINY, *others)


def test_does_it_help_with_a_unet_for_its_judge():
    brief = "steps=2", "study.generator_steps=2", "study.samples=4", "study.arms=[pasted]", "study.judge=unet"
    verdict = verdict_of("data=masks", f"data.root={plates(count=15)}", *brief)
    runs = [summary(f"study/pasted_{repeat}") for repeat in range(2)]
    assert list(verdict["arms"]) == ["real", "pasted"] and {own["model"] for own in runs} == {"unet"}
    assert verdict["arms"]["pasted"]["repeats"] == [own["scores"][verdict["score"]] for own in runs]


def test_does_it_help_with_class_folders_claims_no_gain_from_noise():
    for label, name in enumerate(["dark", "light"]):
        for index in range(12):
            shade = np.array(noise_image(12 * label + index)) // 2 + 127 * label
            put(f"{name}/{index}.png", Image.fromarray(shade))
        photos(f"noise/{name}", 6, first=100 + 6 * label)
    settings = (
        "data=folder",
        "data.root=set",
        "data.extra=noise",
        "data.classes=leaf",
        "metrics=fast",
        "study.generator_steps=2",
    )
    verdict = verdict_of(*settings)
    assert list(verdict["arms"]) == ["real", "augmented", "extra", "generated", "both"]
    assert verdict["arms"]["real"]["mean"] > 0.7 and verdict["advised"] == "real"


def arms(count):
    """The study's ranked rows, of which no two may be the same experiment."""
    with open("study/report.csv", encoding="utf-8-sig") as file:
        found = list(csv.DictReader(file))
    assert len({row["row"] for row in found if row["rank"]}) == count and Path("study/report.html").exists()
    return found


def test_motorbike_study(detector):
    people = f"study.detector={detector}", "study.drop=lemon"
    output = ganzoo_command("train", "experiment=motorbike_study", *TINY, "metrics=fast", *FEW, "seeds=[1]", *people)
    assert "keeps its own scores" not in output, output[output.index("Rescoring") :][:600]
    assert {(row["protocol"], row["ranked_by"]) for row in arms(14)} == {(arms(14)[0]["protocol"], "mifid")}


def test_fq_study():
    ganzoo_command("train", "experiment=fq_study", *TINY, "metrics=fast", *FEW, "seeds=null")
    assert {row["model"] for row in arms(18)} == {"biggan", "stylegan", "stylegan2", "ugatit"}


@pytest.mark.parametrize(("study", "count", "baseline"), [("cr_study", 2, "no_cr"), ("loss_study", 6, "hinge")])
def test_a_controlled_study_gives_changes_from_its_baseline(study, count, baseline):
    ganzoo_command("train", f"experiment={study}", *TINY, "metrics=fast", *FEW, "seeds=null")
    rows = {row["row"]: row for row in arms(count)}
    assert all("(validation)" in row["protocol"] for row in rows.values())
    base = float(rows.pop(baseline)["kid"])
    assert all(float(row["change"]) == pytest.approx(float(row["kid"]) - base) for row in rows.values())


def test_translation_study_pools_its_seeds():
    ganzoo_command("train", "experiment=translation_study", *TINY, "metrics=fast", *FEW, "seeds=[0,1]")
    assert sorted(row["seed"] for row in arms(4)) == [*"00001111"]


def test_all_seeds_of_the_painters_have_one_judge():
    jobs, _ = study_jobs(plain(composed("train", ["experiment=fruit_study", "size=tiny"])), Path("study"), [])
    assert Counter(tuple(job.after) for job in jobs) == {(): 1, ("judge",): 24}


def test_the_leaderboard_has_every_noise_to_image_model():
    assert sorted(plain(composed("train", ["experiment=leaderboard"]))["stages"].values()) == [
        [f"model={name}"] for name in sorted(models_of("gan"))
    ]


def test_a_finished_stage_is_kept_when_others_are_put_back(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "ganzoo.sweeps.sweep.run_jobs", lambda jobs, _: seen.append({job.name: job.overrides for job in jobs})
    )
    for left_out in (["stages.gan=null"], []):
        ganzoo_command("train", "experiment=leaderboard", "size=tiny", *left_out, code=1)
    assert seen[0].items() < seen[1].items()
