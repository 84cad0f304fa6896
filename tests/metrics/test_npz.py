"""evaluate with samples and statistics in .npz files."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm
from support import CPU, ganzoo_command, photos, pixels, refusal

from ganzoo.metrics.distances import fid_from_statistics
from ganzoo.metrics.features import load_features


def scores(*arguments):
    ganzoo_command("evaluate", "metrics=fast", *arguments, "out=scores.json")
    return json.loads(Path("scores.json").read_text())["scores"]


def stacked(folder):
    return torch.stack([pixels(path) for path in sorted(Path(folder).iterdir())])


def test_fid_from_statistics_is_the_textbook_one():
    real, fake = torch.randn(50, 6).double() @ torch.randn(6, 6).double(), torch.randn(40, 6).double() + 1
    a, b = np.cov(real.T), np.cov(fake.T)
    wanted = (real.mean(0) - fake.mean(0)).square().sum() + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert fid_from_statistics(real.mean(0), torch.from_numpy(a), fake) == pytest.approx(float(wanted))


@pytest.mark.slow
def test_arrays_and_statistics_give_the_scores_of_their_folders():
    real, fake = photos("real", 12), photos("fake", 10, first=20)
    wanted, features = scores(f"real={real}", f"fake={fake}"), load_features("fast", 40)([stacked(real)], CPU).numpy()
    np.savez("first.npz", x=stacked(fake), y=np.arange(10))
    np.savez_compressed("last.npz", stacked(fake).permute(0, 2, 3, 1))
    np.savez("real.npz", stacked(real))
    np.savez("stats.npz", mu=features.mean(0), sigma=np.cov(features.T))
    assert scores(f"real={real}", "fake=first.npz") == pytest.approx(wanted)
    assert scores("real=real.npz", "fake=last.npz") == pytest.approx(wanted)
    found = scores("real=stats.npz", "fake=last.npz")
    assert found == pytest.approx({key: wanted[key] for key in ("fid", "inception_score")}, rel=1e-4)
    assert scores("real=stats.npz", "fake=last.npz", "metrics.samples=5")["fid"] != found["fid"]


def test_a_run_is_scored_against_statistics(trained):
    np.savez("stats.npz", mu=np.zeros(512), sigma=np.eye(512))
    assert "50 samples against the statistics in stats.npz" in ganzoo_command(
        "evaluate", f"run={trained}", "real=stats.npz", "metrics=fast"
    )


def test_what_an_npz_leaves_open_is_refused():
    fake = f"fake={photos('fake', 4)}"
    np.savez("stats.npz", mu=np.zeros(8), sigma=np.eye(8))
    assert "metrics=fid2015" in refusal("evaluate", "real=stats.npz", fake)
    assert "has 8 features" in refusal("evaluate", "real=stats.npz", fake, "metrics=fast")
    unfit = {
        "uint8": {"x": np.zeros((4, 8, 8, 3))},
        "2 arrays": {"x": np.zeros((4, 8, 8), np.uint8), "y": np.zeros((4, 8, 8), np.uint8)},
        "0 arrays": {"mu": np.zeros(8)},
        "object": {"x": np.full((2, 2, 2), None)},
    }
    for message, arrays in unfit.items():
        np.savez("bad.npz", **arrays)
        assert message in refusal("evaluate", "real=fake", "fake=bad.npz", "metrics=fast")
    Path("bad.npz").write_bytes(Path("stats.npz").read_bytes()[:300])
    assert "damaged" in refusal("evaluate", "real=bad.npz", fake, "metrics=fast")
