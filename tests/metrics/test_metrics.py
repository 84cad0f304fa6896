import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support import CPU, TINY, ganzoo_command, photos, refusal, summary
from torch import nn
from torch.nn import functional as F
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchmetrics.image import FrechetInceptionDistance, InceptionScore, KernelInceptionDistance

from ganzoo.core import UserError
from ganzoo.data.cache import cached
from ganzoo.data.described import open_pictures
from ganzoo.data.reading import Form
from ganzoo.metrics import features, pairs
from ganzoo.metrics.distances import fid, inception_score, kid
from ganzoo.metrics.features import HUB_NAMES, load_features
from ganzoo.metrics.neighbours import manifold_scores, memorization, spread
from ganzoo.metrics.result import Result
from ganzoo.metrics.scores import ImageScores
from ganzoo.networks.pretrained import fetching
from ganzoo.tasks.fid_kid import Scorer

counts = st.integers(6, 60)


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "BLOCK_ENTRIES", 700)
        yield


class Given(nn.Identity):
    def __init__(self, width):
        super().__init__()
        self.num_features = width


def cloud(count, width, seed, shift=0.0):
    return torch.randn(count, width, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)).abs() + shift


def theirs(metric, real, fake):
    metric.update(real, real=True)
    metric.update(fake, real=False)
    return metric.compute()


def scored(real, fake, available=None):
    metric = ImageScores(real)
    for part in fake.split(17):
        metric.update(part)
    protocol = {"fake_count": len(fake), "real_count": len(real), "real_available": available or len(real)}
    return Result({name: float(value) for name, value in metric.compute().items()}, protocol)


@given(counts, counts, st.integers(2, 40))
def test_fid_equals_torchmetrics(n, m, width):
    real, fake = cloud(n, width, 0), cloud(m, width, 1, 0.3)
    assert fid(real, fake) == pytest.approx(theirs(FrechetInceptionDistance(Given(width)), real, fake).item(), rel=1e-5)


def test_fid_of_a_shifted_set_is_the_squared_shift():
    assert fid(cloud(30, 50, 0), cloud(30, 50, 0, 0.5)) == pytest.approx(50 * 0.25)


@given(counts, st.integers(2, 40))
def test_kid_equals_torchmetrics(n, width):
    real, fake = cloud(n, width, 0), cloud(n, width, 1, 0.3)
    expected, _ = theirs(KernelInceptionDistance(Given(width), subsets=2, subset_size=n), real, fake)
    assert kid(real, fake)[0] == pytest.approx(expected.item(), rel=1e-9)


def test_kid_of_unequal_sets_is_what_torchmetrics_subsets_tend_to():
    real, fake = cloud(90, 8, 0), cloud(40, 8, 1, 0.3)
    mean, deviation = theirs(KernelInceptionDistance(Given(8), subsets=3000, subset_size=30), real, fake)
    assert abs(kid(real, fake)[0] - mean) < 4 * deviation / 3000**0.5


def test_kids_error_is_the_jackknifes():
    real, fake = cloud(30, 8, 0), cloud(20, 8, 1, 0.3)
    without = np.array([kid(real, fake[torch.arange(20) != row])[0] for row in range(20)])
    assert kid(real, fake)[1] == pytest.approx((19 * without.var()) ** 0.5)


@pytest.mark.filterwarnings("ignore:std")
def test_inception_score_equals_torchmetrics():
    logits, metric = torch.randn(70, 10) * 3, InceptionScore(Given(10), splits=1)
    metric.update(logits)
    assert inception_score(logits.double()) == pytest.approx(metric.compute()[0].item(), rel=1e-5)


@given(counts, counts, st.integers(2, 8))
def test_precision_recall_density_and_coverage_equal_brute_force(n, m, width):
    real, fake = cloud(n, width, 0), cloud(m, width, 1, 0.2)
    real_radii, fake_radii = ([sorted(row)[5] for row in cdist(x, x)] for x in (real, fake))
    d = cdist(real, fake)
    expected = {
        "precision": np.mean([any(d[i, j] < real_radii[i] for i in range(n)) for j in range(m)]),
        "recall": np.mean([any(d[i, j] < fake_radii[j] for j in range(m)) for i in range(n)]),
        "density": sum(d[i, j] < real_radii[i] for i in range(n) for j in range(m)) / (5 * m),
        "coverage": np.mean([min(d[i]) < real_radii[i] for i in range(n)]),
    }
    assert manifold_scores(real, fake) == pytest.approx(expected)


def test_memorization_distance_is_the_contests():
    real, fake = cloud(40, 16, 0) - 0.8, cloud(25, 16, 1) - 0.8
    expected = (1 - np.abs(1 - cdist(fake, real, "cosine"))).min(1).mean()
    assert memorization(real, fake).distance == pytest.approx(expected)
    rescaled = torch.cat([fake * torch.linspace(-3, 2, 25)[:, None].add(0.01), torch.zeros(2, 16)])
    assert memorization(real, rescaled).distance == pytest.approx(expected)


def test_fresh_samples_are_not_flagged():
    result = scored(cloud(300, 32, 0), cloud(200, 32, 1))
    assert result.flags == [] and result.scores["mifid"] == result.scores["fid"]
    assert result.scores["spread"] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("copied", [3, 300])
def test_copies_are_flagged_and_penalised(copied):
    real = cloud(300, 32, 0)
    result = scored(real, real[torch.arange(300) % copied])
    assert "memorized" in result.flags and result.scores["mifid"] > 1e6


def test_a_minority_of_copies_is_flagged():
    real = cloud(300, 32, 0)
    assert scored(real, torch.cat([real[:30], cloud(170, 32, 1)])).flags == ["memorized"]
    assert scored(real, torch.cat([real[:10], cloud(190, 32, 1)]), available=6000).flags == ["memorized"]


def test_collapse_is_flagged_and_loses_to_a_worse_kid():
    real = cloud(100, 32, 0)
    collapsed, poor = scored(real, cloud(10, 32, 1).repeat(10, 1)), scored(real, cloud(100, 32, 1, 1.0))
    assert collapsed.flags == ["collapsed"] and collapsed.scores["kid"] < poor.scores["kid"]
    assert poor.standing < collapsed.standing
    assert spread(real, real) == 1


def test_two_images_give_finite_scores():
    assert np.isfinite(list(scored(cloud(2, 32, 0), cloud(2, 32, 1)).scores.values())).all()


@pytest.mark.parametrize(("name", "side"), [("inception", 299), ("fast", 96), ("dinov2", 112)])
def test_features_are_timms_own(name, side):
    images = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8)
    plain = timm.create_model(
        HUB_NAMES[name], pretrained=True, **({"img_size": side} if name == "dinov2" else {})
    ).eval()
    mean, std = (torch.tensor(plain.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        maps = plain.forward_features((F.interpolate(images / 255, side, mode="bilinear") - mean) / std)
        network = load_features(name, 32)
        found = network([images], CPU)
        torch.testing.assert_close(found, plain.forward_head(maps, pre_logits=True), atol=2e-3, rtol=1e-3)
        if name != "dinov2":
            torch.testing.assert_close(network.classify(found), plain.forward_head(maps), atol=2e-3, rtol=1e-3)


def test_clip_features_are_the_projection_of_timms_quick_gelu_network(monkeypatch):
    """Small random weights stand in for the download."""
    create, small = timm.create_model, {"depth": 1, "embed_dim": 48}
    plain = create("vit_base_patch16_clip_quickgelu_224.openai", **small).eval()
    safetensors.torch.save_file(plain.state_dict(), "clip.safetensors")
    monkeypatch.setattr(timm, "create_model", lambda *given, **named: create(*given, **named | small))
    images = torch.randint(256, (2, 3, 224, 224), dtype=torch.uint8)
    mean, std = (torch.tensor(plain.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    network = load_features("clip", 64, "clip.safetensors")
    torch.testing.assert_close(network([images], CPU), plain((images / 255 - mean) / std).detach())
    assert network.width == 512 and network.classify is None


def test_fid2015_from_a_local_file_is_torch_fidelitys(monkeypatch):
    with monkeypatch.context() as patch:  # random weights stand in for the download
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        torch.save({}, "weights.pth")
        plain = FeatureExtractorInceptionV3("inception-v3-compat", ["2048", "logits_unbiased"], "weights.pth")
    for layer in plain.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    torch.save(plain.state_dict(), "weights.pth")
    images, network = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8), load_features("fid2015", 32, "weights.pth")
    found = network([images], CPU)
    torch.testing.assert_close((found, network.classify(found)), plain(images), atol=1e-3, rtol=1e-3)
    assert len(network.protocol["weights_sha256"]) == 64


def test_a_network_that_cannot_be_loaded_stops_before_training():
    Path("junk.safetensors").write_text("junk")
    for name in ("fast", "fid2015"):
        error = refusal("train", *TINY, f"metrics={name}", "metrics.weights=junk.safetensors", "out=run")
        assert "metrics.weights=FILE" in error and not Path("run").exists()


def test_a_failed_import_is_told_by_its_cause():
    with pytest.raises(UserError, match="No module named 'kernels'"), fetching("detector=coco", "Or do without."):
        raise ImportError("Could not import module 'pipeline'.") from ImportError("No module named 'kernels'")


def evaluate(*arguments):
    output = ganzoo_command("evaluate", "metrics=fast", *arguments, "out=scores.json")
    return json.loads(Path("scores.json").read_text()), output


def test_fifty_images_get_finite_scores_and_a_word_on_the_bias():
    result, output = evaluate(f"real={photos('real', 50)}", f"fake={photos('fake', 50, first=50, size=(48, 48))}")
    assert np.isfinite(list(result["scores"].values())).all() and "inception_score" in result["scores"]
    assert result["protocol"].items() >= {"resolution": 48, "real_count": 50, "fake_count": 50}.items()
    assert result["flags"] == [] and "biased" in output and "Not comparable" in output


@pytest.mark.slow
def test_copies_of_real_photos_are_flagged_even_as_jpegs(real_data):
    from PIL import Image

    paths = sorted(real_data("motorbike").iterdir())
    for folder, chosen in {"real": paths[:150:2], "others": paths[1:150:2], "copies": paths[:100:2]}.items():
        Path(folder).mkdir()
        for path in chosen:
            Image.open(path).resize((64, 64)).save(
                f"{folder}/{path.stem}.{'jpg' if folder == 'copies' else 'png'}", quality=92
            )
    assert evaluate("real=real", "fake=copies")[0]["flags"] == ["memorized"]
    assert evaluate("real=real", "fake=others")[0]["flags"] == []


def test_real_features_are_extracted_once_until_a_file_changes(monkeypatch):
    seen, extract = [], features.FeatureNetwork.__call__
    monkeypatch.setattr(features.FeatureNetwork, "__call__", lambda *a: seen.append(len(out := extract(*a))) or out)
    folders = f"real={photos('real', 9, first=200)}", f"fake={photos('fake', 4)}"
    first, again = evaluate(*folders)[0], evaluate(*folders)[0]
    assert seen == [9, 4, 4] and first == again
    Path("fake/000.png").replace("real/200.png")
    assert evaluate(*folders)[0]["protocol"]["reference_digest"] != first["protocol"]["reference_digest"]
    assert seen[3:] == [9, 3]


def test_evaluate_repeats_a_runs_own_scores(trained):
    result, _ = evaluate(f"run={trained}")
    assert result["scores"] == pytest.approx(summary(trained)["scores"])
    assert result["protocol"] == summary(trained)["protocol"]


def test_a_mirrored_copy_counts_as_memorised():
    reals = cached(open_pictures(photos("real", 40), "real"), Form(32))
    others = cached(open_pictures(photos("other", 40, first=40), "fake"), Form(32)).take(range(40))
    scorer = Scorer(load_features("fast", 32), reals, None, torch.device("cpu"))
    mixed = scorer(torch.cat([others[:30], reals.take(range(10)).flip(3)]).split(16))
    assert mixed.scores["copies"] == 0.25 and mixed.flags == ["memorized"] and not scorer([others]).flags


def all_scores(real, fake, own):
    metric = ImageScores(real, own)
    metric.update(fake)
    return {name: float(value) for name, value in metric.compute().items()}


def test_many_pairs_in_float32_give_the_scores_of_float64(monkeypatch):
    chance = torch.Generator().manual_seed(0)
    real, fake = (torch.randn(count, 64, generator=chance).relu() + 0.3 for count in (300, 200))
    real[1], fake[:5] = real[0], real[:5]
    exact = all_scores(real, 1.05 * fake, pairs.Pairs())
    monkeypatch.setattr(pairs, "MANY", 0)
    with torch.autocast("cpu", torch.bfloat16):
        assert all_scores(real, 1.05 * fake, pairs.Pairs()) == pytest.approx(exact, rel=1e-4, abs=1e-6)


def test_the_reals_are_compared_with_one_another_only_once():
    real, first, second = (torch.rand(count, 8) for count in (50, 20, 20))
    all_scores(real, first, own := pairs.Pairs())
    with mock.patch.object(own, "products", wraps=own.products) as products:
        again = all_scores(real, second, own)
    assert (50, 50) not in [tuple(map(len, call.args)) for call in products.mock_calls]
    assert again == all_scores(real, second, pairs.Pairs())


def test_ranks_share_the_pairs_out(monkeypatch):
    """Two threads stand in for the ranks."""
    real, fake, meeting, parts, local = (
        torch.rand(51, 8),
        torch.rand(33, 8),
        threading.Barrier(2, timeout=20),
        {},
        threading.local(),
    )

    def summed(tensor):
        parts[local.rank] = tensor.clone()
        meeting.wait()
        tensor.copy_(parts[0] + parts[1])
        meeting.wait()
        return tensor

    def on_rank(rank):
        local.rank = rank
        return all_scores(real, fake, pairs.Pairs(shared=True))

    monkeypatch.setattr(pairs, "MANY", 0)
    alone = all_scores(real, fake, pairs.Pairs())
    share = lambda count: range(count * local.rank // 2, count * (local.rank + 1) // 2)  # noqa: E731
    monkeypatch.setattr(pairs, "ranks", mock.Mock(share=share, summed=summed))
    monkeypatch.setattr(pairs, "full_precision", nullcontext)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(on_rank, (0, 1))) == [pytest.approx(alone, rel=1e-5)] * 2
