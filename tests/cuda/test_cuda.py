"""What can be shown of CUDA on a machine that has none."""

import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from support import UNSCORED, finish, ganzoo_command, refusal, spawn, summary
from timm.layers import BatchNormAct2d
from torch import nn

import ganzoo
from ganzoo.layers.norm import batch_norms, synchronise_batch_norms
from ganzoo.runtime import hardware
from ganzoo.training.trainer import make_trainer


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not torch.version.cuda, reason="needs a CUDA build of torch, on Linux")
@pytest.mark.parametrize("name", ["on_device.py", "on_device_fast_path.py", "on_device_at_medium.py"])
def test_on_a_pretend_device(name):
    file = Path(__file__).with_name(name)
    process = spawn(file, "-q", "-p", "no:cacheprovider", launcher=(sys.executable, "-m", "pytest"))
    assert " passed" in finish(process, timeout=1200)


@pytest.fixture
def card(monkeypatch):
    def install(capability, built_for):
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        facts = {"is_available": True, "device_count": 1, "get_device_name": "Card"}
        for name, fact in (facts | {"get_device_capability": capability, "get_arch_list": built_for}).items():
            monkeypatch.setattr(torch.cuda, name, mock.Mock(return_value=fact))

    return install


@pytest.mark.parametrize(
    ("capability", "built_for", "device"),
    [
        ((8, 6), ["sm_75", "sm_80"], "cuda"),  # a later card of the same generation runs its kernels
        ((9, 0), ["sm_90a"], "cuda"),
        ((12, 0), ["sm_90", "compute_90"], "cuda"),  # the driver compiles PTX for any later card
        ((6, 1), ["sm_75", "compute_75"], "cpu"),
        ((7, 0), ["sm_75"], "cpu"),
        ((12, 0), ["sm_80", "sm_90"], "cpu"),
    ],
)
def test_a_card_is_picked_only_if_torch_has_kernels_for_it(card, capability, built_for, device):
    card(capability, built_for)
    assert hardware.pick_device("auto").type == device


def test_with_an_unsupported_card_a_run_says_so_and_takes_the_cpus_size(card, monkeypatch):
    card((6, 1), ["sm_75"])
    assert "pytorch.org" in refusal("train", *UNSCORED, "trainer.accelerator=gpu")
    monkeypatch.setattr(torch.cuda, "get_rng_state_all", list)  # Lightning would ask the card
    monkeypatch.setattr(torch.cuda, "set_rng_state_all", lambda _: None)
    output = ganzoo_command("train", "model=dcgan", "metrics=none", "steps=1", "data.options.count=16", "out=run")
    assert output.count("has no kernels") == 1 and summary("run")["size"] == "small"


def test_without_nccl_several_gpus_talk_through_gloo(card, monkeypatch):
    card((8, 0), ["sm_80"])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(hardware, "allow_tf32", lambda _: None)
    for nccl, backend in ((True, None), (False, "gloo")):
        monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda nccl=nccl: nccl)
        trainer = make_trainer({"accelerator": "cuda", "devices": 2, "precision": "32-true", "benchmark": False}, [])
        assert trainer.strategy.process_group_backend == backend


def test_synchronising_batch_norm_keeps_what_each_layer_computes():
    class Doubled(nn.BatchNorm2d):
        def forward(self, x):
            return 2 * super().forward(x)

    network, x = nn.Sequential(Doubled(3), nn.BatchNorm2d(3), BatchNormAct2d(3)).eval(), torch.randn(2, 3, 4, 4)
    before = network(x)
    synchronise_batch_norms(network)
    assert [isinstance(layer, nn.SyncBatchNorm) for layer in network] == [False, True, True]
    torch.testing.assert_close(network(x), before)


def test_a_painter_without_spade_paints_the_same_with_synchronised_batch_norm():
    model = ganzoo.create("sygan", size="tiny", classes=3, spade=False)
    generator, inputs = (
        model.networks["generator"].eval(),
        (torch.ones(2, 32, 32).byte(), torch.ones(2, model.prior.size)),
    )
    before = generator(*inputs)
    synchronise_batch_norms(generator)
    assert all(isinstance(layer, nn.SyncBatchNorm) for layer in batch_norms(generator))
    torch.testing.assert_close(generator(*inputs), before)
