"""Scores against held-out photos and by class, and copies that features alone would miss."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import CPU, OWN, TINY, ganzoo_command, noise_image, photos, refusal, summary
from torch.nn import functional as F
from torchvision.transforms.v2.functional import gaussian_blur

from ganzoo.config.compose import composed, plain
from ganzoo.data.opening import open_data
from ganzoo.metrics import replays
from ganzoo.metrics.classes import class_scores
from ganzoo.metrics.distances import kid, kid_changes
from ganzoo.metrics.features import load_features
from ganzoo.metrics.result import Result
from ganzoo.report.boards import make_boards
from ganzoo.report.ranking import Ranking
from ganzoo.report.records import find_runs
from ganzoo.report.rescoring import rescore
from ganzoo.tasks.fid_kid import Scorer, folds_of

DISGUISES = {
    "mirrored": lambda x: x.flip(3),
    "shifted": lambda x: F.pad(x.float(), (6, 0, 0, 4), mode="replicate")[..., 4:, :-6].byte(),
    "blurred": lambda x: gaussian_blur(x, [15, 15], [3.0, 3.0]),
    "all three": lambda x: gaussian_blur(x.flip(3).roll(3, 2), [9, 9], [1.5, 1.5]),
}


def opened(*settings):
    return open_data(plain(composed("train", ["data.holdout=true", *settings]))["data"])


@given(st.integers(0, 1000), st.integers(2, 5))
def test_kid_without_a_fold_is_that_of_the_other_photos(seed, count):
    chance = torch.Generator().manual_seed(seed)
    real, fake = (torch.randn(own, 6, generator=chance).double() for own in (13, 7))
    folds = torch.arange(13) % count
    expected = [kid(real[folds != fold], fake)[0] - kid(real, fake)[0] for fold in range(count)]
    assert kid_changes(real, fake, count, folds) == pytest.approx(expected, abs=1e-9)
    made_from = torch.arange(7) % count
    expected = [kid(real[folds != own], fake[made_from != own])[0] - kid(real, fake)[0] for own in range(count)]
    assert kid_changes(real, fake, count, folds, made_from) == pytest.approx(expected, abs=1e-9)
    assert kid_changes(real, fake, count, folds, made_from * 0) == []


@pytest.mark.parametrize(("turns", "follow"), [(1, 0.0), (1, 0.5), (10, 0.0), (10, 0.5)])
def test_the_interval_of_pictures_that_are_made_from_photos_covers_the_luck_of_those(turns, follow):
    """Each of 20 photos has `turns` pictures, which `follow` it in part. The truth is the mean over new photos."""
    chance, folds, results = torch.Generator().manual_seed(0), torch.arange(20), []
    for _ in range(400):
        real, noise = (torch.randn(count, 16, generator=chance).double() for count in (20, 20 * turns))
        score, error = kid(real, fake := follow * real.repeat(turns, 1) + 0.5 * noise + 0.7)
        results.append(Result({"kid": score}, errors={"kid": error}))
        results[-1].add_folds("kid", kid_changes(real, fake, 20, folds, folds.repeat(turns)), whole_error=True)
    truth = sum(own.scores["kid"] for own in results) / len(results)
    margins = [Ranking([[own]], "kid", [True]).margin(0) for own in results]
    covered = [abs(own.scores["kid"] - truth) <= margin for own, margin in zip(results, margins, strict=True)]
    assert 0.92 <= sum(covered) / len(covered) <= 0.98


@pytest.mark.parametrize("model", ["model=crn", "model=cyclegan", "experiment=defects"])
def test_painters_and_translators_keep_the_luck_of_their_photos(model):
    few = "metrics=fast", "metrics.samples=24", "data.options.count=40", "steps=1"
    ganzoo_command("train", model, "data=orchard", *TINY, *few, "out=run")
    result = Result.from_dict(summary("run"))
    assert len(result.folds["kid"]) > 2 and result.errors["kid"] > 0 and result.error_is_the_photos("kid")

    Path("run/summary.json").write_text(json.dumps(summary("run") | {"folds": {}}))  # as earlier versions left it
    rescore(records := find_runs(Path("run")), plain(composed("compare", ["rescore=true"])))
    assert records[0].result.folds["kid"] == pytest.approx(result.folds["kid"], rel=1e-3)


def test_near_copies_in_the_own_validation_split_of_two_domains_are_one_group():
    for place, folder in enumerate(("trainA", "trainB", "testA", "testB")):
        Path("set", folder).mkdir(parents=True)
        for index in range(3):
            noise_image(3 * place + index, (64, 64)).save(f"set/{folder}/{place}{index}.png")
    noise_image(6, (64, 64)).save("set/testA/again.jpg", quality=95)
    val = open_data(
        plain(composed("train", ["model=cyclegan", "data=domains", "data.root=set"]))["data"], "domains"
    ).val
    assert len(val) == 7 and len(set(folds_of(val))) == 6


def test_a_fifth_of_the_groups_is_held_out_unless_the_set_has_a_split():
    for index in range(40):
        for name in (
            f"plain/{index}.png",
            f"plain/{index}_again.bmp",
            f"split/{'val' if index < 3 else 'train'}/{index}.png",
        ):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            noise_image(index, (64, 64)).save(name)
    data = opened("data=folder", "data.root=plain")
    train, val = (
        {name.partition(".")[0].partition("_")[0] for name in own.images.names} for own in (data.train, data.val)
    )
    assert not train & val and len(train | val) == 40 and 7 <= len(val) <= 9
    noise_image(0, (64, 64)).save("split/val/0_again.bmp")
    own = opened("data=folder", "data.root=split").val
    assert len(own) == 4 and len(set(own.groups)) == 3  # intervals count the two copies as one photo
    assert opened("data=folder", "data.root=plain", "data.holdout=false").val is None
    assert "data.holdout=false" in refusal(
        "train", *TINY, "data=folder", f"data.root={photos('few', 2)}", "data.holdout=true"
    )


def test_class_scores_show_which_class_is_wrong():
    chance = torch.Generator().manual_seed(0)

    def drawn(centres):
        labels = torch.arange(90) % 3
        return 4 * torch.eye(8)[torch.tensor(centres)[labels]] + torch.randn(90, 8, generator=chance), labels

    with torch.no_grad():
        scores = class_scores([*"abc"], drawn([0, 1, 0]), drawn([0, 1, 2]), drawn([0, 1, 2]))
    assert scores["kid/c"] > 10 * max(abs(scores["kid/a"]), abs(scores["kid/b"]))
    assert scores["probe_accuracy"] == pytest.approx(2 / 3, abs=0.05) and scores["probe_accuracy_real"] > 0.95


@pytest.mark.slow
def test_disguised_copies_of_real_photos_are_flagged_and_unseen_photos_are_not(real_data):
    data = opened("data=motorbike", f"data.root={real_data('motorbike')}", "data.limit=300")
    scorer, unseen = Scorer(load_features("fast", 64), data.train.images, None, CPU), data.val.images.take(range(128))
    usual = replays.patterns(unseen[88:])
    for name, change in DISGUISES.items():
        result = scorer.scores(scorer.extract([change(data.train.images.take(range(0, 300, 8)))]), True, usual)
        assert "memorized" in result.flags, (name, result.scores)
    for honest in (unseen[:40], DISGUISES["blurred"](unseen[:40])):
        assert not scorer.scores(scorer.extract([honest]), True, usual).flags


@pytest.mark.slow
def test_a_generator_that_replays_its_photos_never_wins(monkeypatch):
    monkeypatch.syspath_prepend(OWN)
    shared = [
        *TINY,
        "model=dcgan",
        "metrics=fast",
        "data=folder",
        f"data.root={photos('set', 60)}",
        "data.holdout=true",
    ]
    ganzoo_command("train", *shared, "steps=2", "out=runs/honest")
    for how in ("mirrored", "shifted", "blurred"):
        own = "+model.generator._target_=own_networks.Replayer", f"+model.generator.how={how}"
        ganzoo_command("train", *shared, *own, "steps=2", f"out=runs/{how}")
    (board,) = make_boards(find_runs(Path("runs")), None)
    honest, *copiers = board.rows
    assert honest.name == "honest" and not honest.tied and all("memorized" in row.flags for row in copiers)
    assert min(row.mean for row in copiers) < honest.mean  # by KID alone, one would have won


@pytest.mark.slow
def test_a_held_out_run_has_its_floor_and_gap_and_evaluate_repeats_them():
    settings = "model=dcgan", "metrics=fast", "data.holdout=true", "data.classes=true", "steps=2", "metrics.samples=24"
    ganzoo_command("train", *TINY, *settings, "out=run")
    found, data = summary("run"), opened("size=tiny")
    network = load_features("fast", 32)
    train, val = (network([own.images.take(range(len(own)))], CPU).double() for own in (data.train, data.val))
    assert found["protocol"]["real_count"] == len(val) and len(train) + len(val) == 64
    scores = found["scores"]
    assert scores["kid_floor"] == pytest.approx(kid(val, train)[0], abs=1e-4)
    assert scores["kid_gap"] == pytest.approx(scores["kid"] - scores["kid_train"]) and scores["kid_gap"]
    assert np.mean(found["folds"]["kid"]) == pytest.approx(scores["kid"]) and 0 <= scores["probe_accuracy"] <= 1
    assert f"{scores['kid']:.4g}" in ganzoo_command("evaluate", "run=run", "metrics=fast")
