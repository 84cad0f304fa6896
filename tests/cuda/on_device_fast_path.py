"""What a training step asks of the pretend CUDA device. test_cuda.py runs this file in a process of its own."""

from contextlib import contextmanager
from copy import deepcopy
from unittest import mock

import pretend
import pytest
import pytorch_lightning as pl
import torch
from pretend import CUDA, Steps, pretending, tracing
from support import CPU, MODELS, assert_same_state, ganzoo_command, refusal, summary
from support import rows as logged
from torch import nn
from torch.testing._internal.distributed.fake_pg import FakeStore

from ganzoo.checking import agreement
from ganzoo.checking.subjects import config_of, made
from ganzoo.core import Draws
from ganzoo.core.draws import DeviceNoise
from ganzoo.data import rows
from ganzoo.data.batches import TrainingBatches
from ganzoo.layers.flat_weights import FlatWeights
from ganzoo.layers.norm import synchronise_batch_norms
from ganzoo.models import memory
from ganzoo.models.updates import Updates

TINY = "size=tiny", "metrics=none", "data.options.count=40", "callbacks.sample_grids=null", "callbacks.final=null"
SPARSE = "log_every=50", "minutes=100"


@pytest.fixture(scope="module", autouse=True)
def card():
    with pretending() as card:
        yield card


def traced_command(*settings, steps=5):
    with mock.patch.object(pl.LightningModule, "configure_callbacks", return_value=[own := Steps()]):
        ganzoo_command("train", *TINY, *SPARSE, f"steps={steps}", *settings)
    return own.traces[:-1]


@pytest.mark.parametrize("name", MODELS)
def test_a_models_losses_and_gradients_are_the_cpus(name):
    (single,) = agreement.errors([f"model={name}", "size=tiny"], CUDA, ["32-true"])
    assert single.losses < 1e-5 and single.gradients < 1e-3


def test_a_step_does_not_wait_among_several_ranks(request):
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    request.addfinalizer(torch.distributed.destroy_process_group)
    with mock.patch.object(torch, "Generator", return_value=mock.Mock(manual_seed=lambda _: None)):
        traces = traced_command("model=dcgan", "add=ada+fq", steps=27)
    assert [step for step, trace in enumerate(traces, 2) if trace.waits] == [25]

    synchronise_batch_norms(network := nn.Sequential(nn.BatchNorm2d(3)).cuda())
    with torch.no_grad(), tracing() as trace, mock.patch.object(torch.distributed, "all_gather_single"):
        network(torch.ones(2, 3, 4, 4, device=CUDA))
    assert "batch_norm_stats" in str(trace.calls) and not trace.waits and not torch.cuda.is_current_stream_capturing()


def test_in_a_users_trainer_it_waits_only_for_the_rows_that_are_logged():
    model, data = made(config_of("size=tiny"))
    model.logs_itself, logger = True, mock.Mock(pl.loggers.CSVLogger, save_dir=None)
    options = {"enable_checkpointing": False, "enable_progress_bar": False, "log_every_n_steps": 4}
    pl.Trainer(max_steps=9, logger=logger, callbacks=[steps := Steps()], **options).fit(model, data)
    assert [call.kwargs["step"] for call in logger.log_metrics.mock_calls] == [4, 8]
    assert [step for step, trace in enumerate(steps.traces[:-1], 2) if trace.waits] == [4, 8]


@pytest.mark.parametrize("name", MODELS)
def test_launched_steps_never_wait_and_captured_ones_give_the_same_run(name):
    """With a schedule that moves, and for some with each attachment that keeps a state or reads the schedule."""
    stateful = ["ada", "lecam", "r1"] * (name in ("dcgan", "stylegan2", "r3gan", "cyclegan"))
    settings, steps = [f"model={name}", "data.batch_size=4", "schedule_steps=20"], 14 if name == "fastgan" else 8
    settings += [f"add={'+'.join(stateful)}", "model.r1.every=2", "model.r1.final=1"] if stateful else []
    settings += ["trainer.precision=32-true"] * (name != "dcgan")  # most processors only emulate bfloat16
    settings += {"stylegan": ["model.growing=0"], "stylegan2": ["model.pl.every=2"]}.get(name, [])
    with mock.patch.object(pretend.Graph, "replay", autospec=True, side_effect=pretend.Graph.replay) as replay:
        ganzoo_command("train", *TINY, *SPARSE, *settings, f"steps={steps}", "cuda_graphs=true", "out=replayed")
    for trace in traced_command(*settings, "cuda_graphs=false", "out=launched", steps=steps):
        assert not trace.waits and 1 <= trace.uploads <= 3
    assert max(call.args[0].replays for call in replay.mock_calls) > 1
    assert_same_state("replayed", "launched")
    assert logged("replayed") == logged("launched")


def replays(model, loader, *callbacks):
    counts, model.cuda_graphs = [], True
    count = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: counts.append(len(model.updates.graphs.captured)))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    pl.Trainer(max_steps=8, callbacks=[*callbacks, count], **quiet).fit(model, loader)
    return counts[-1]


def test_a_step_is_not_captured_if_a_users_code_or_a_wait_is_in_it():
    class Own(nn.Identity):
        pass

    changes = [
        lambda generator: generator.head.append(Own()),
        lambda generator: generator.register_forward_hook(lambda *_: None),
        lambda generator: setattr(generator.head, "forward", lambda x: x + 0 * x.sum().item()),
    ]
    for change in changes:
        model, data = made(config_of("model=dcgan", "size=tiny"))
        change(model.networks["generator"])
        assert replays(model, data) == 0


def test_a_compiled_model_is_not_replayed():
    model, _ = made(config_of("model=dcgan", "size=tiny"))
    model.cuda_graphs, model.accumulate = True, 1
    model.compile()
    assert Updates(model.cuda(), None).graphs is None
    model.compile_options = None
    assert Updates(model, None).graphs is not None


def test_a_setting_that_a_callback_changes_is_captured_anew():
    model, data = made(config_of("model=dcgan", "size=tiny", "add=diffaug"))
    change = pl.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_: setattr(model.terms.diffaug, "color", float(model.steps < 4))
    )
    assert replays(model, data, change) == 2


@pytest.mark.parametrize("layout", [torch.preserve_format, torch.contiguous_format])
def test_weights_in_one_buffer_have_each_layers_own_kernel_and_gradient(layout):
    model, _ = made(config_of("model=biggan", "size=tiny", "data.classes=true"))
    other, _ = made(config_of("model=stylegan2", "size=tiny"))
    layers = [layer.double() for own in (model, other) for layer in own.weighted["generator"]]
    for layer in layers:
        layer.weight = nn.Parameter(layer.weight.detach().clone(memory_format=layout))
    layers[1].requires_grad_(False)
    stored = [own for layer in layers for own in layer.parameters() if own.requires_grad]
    flat, results = FlatWeights(layers).weights(torch.float64), []
    for weights in ([flat[layer] for layer in layers], [layer.applied() for layer in layers]):
        used = [own for pair in weights[:-1] for own in pair if own is not None]
        loss = sum(own.contiguous().cumsum(0).sin().sum() for own in used)
        results.append([*used, *torch.autograd.grad(loss, stored, allow_unused=True)])
    torch.testing.assert_close(*results)


def test_noise_on_the_device_is_shared_out_and_resumes():
    draws = Draws(0, 3, 64, 0, 64, CUDA, on_device=DeviceNoise(0, 3, CUDA, alone=True))
    normal, uniform, whole = draws.normal("a", 99), draws.uniform("a", 99), draws.integers("a", -1, 1, 99)
    assert torch.equal(draws.rows(8, 24).normal("a", 99), normal[8:24])
    assert not torch.equal(draws.within("other").normal("a", 99), normal)
    assert [float(x) for x in (normal.std(), uniform.mean())] == pytest.approx([1, 0.5], abs=0.03)
    assert whole.cpu().unique().tolist() == [-1, 0, 1]

    for out, steps in (("whole", 4), ("halves", 2)):
        ganzoo_command("train", *TINY, "model=stylegan2", f"steps={steps}", f"out={out}")
    ganzoo_command("train", "resume=halves", "steps=4")
    assert_same_state("whole", "halves")


@pytest.mark.parametrize("share", [0, rows.MEMORY_SHARE])
@pytest.mark.parametrize("name", ["biggan", "unet", "ssd", "cyclegan"])
def test_batches_are_the_cpus_whether_or_not_the_images_fit_the_device(name, share, monkeypatch):
    monkeypatch.setattr(rows, "MEMORY_SHARE", share)
    monkeypatch.setattr(rows, "BYTES_AT_ONCE", 20_000)
    settings = "size=tiny", "data.flip=true", "data.backdrop=0.5", f"data.classes={name == 'biggan'}"
    _, data = made(config_of(f"model={name}", *settings))
    on_cpu, on_device = (TrainingBatches(data.dataset, data.settings, data.needs, 0, own) for own in (CPU, CUDA))
    for number in (0, 9):
        wanted, found = on_cpu.batch(number), on_device.batch(number).to(CPU)
        if wanted.boxes is not None:
            assert not found.boxes[:, wanted.boxes.shape[1] :, 5].any()
            found = found._replace(boxes=found.boxes[:, : wanted.boxes.shape[1]])
        torch.testing.assert_close(found, wanted, rtol=0, atol=0)
    assert bool(on_device._rows.on_device) == bool(share)


@contextmanager
def card_of(card, size):
    with mock.patch.object(card, "total_memory", size):
        yield


@pytest.mark.parametrize("name", ["r3gan", "stylegan", "unet"])
def test_a_batch_is_split_so_that_its_step_fits_the_card(name, card):
    settings = f"model={name}", "data.resolution=64", "data.batch_size=32", "trainer.precision=32-true"
    settings += ("model.growing=0",) * (name == "stylegan")

    def peak(out):
        with tracing() as trace:
            output = ganzoo_command("train", *TINY, *settings, "steps=1", f"out={out}")
        return trace.peak_bytes, summary(out)["accumulate"], output

    whole, pieces, _ = peak("whole")
    with card_of(card, size := int(0.6 * whole)):
        split, more, output = peak("split")
    assert pieces == 1 and 2 <= more <= 8 and split < memory.USABLE_SHARE * size and f"accumulate={more}" in output


def test_the_trial_that_chooses_changes_nothing():
    settings = *TINY, "model=fqgan", "add=ada+lecam+r1", "steps=2"
    for value in ("auto", "1"):
        ganzoo_command("train", *settings, f"accumulate={value}", f"out={value}")
    assert_same_state("auto", "1")


def test_check_passes_and_finds_a_wrong_gradient(monkeypatch):
    monkeypatch.setattr("ganzoo.checking.runs.GRAPH_STEPS", 4)
    settings = "size=tiny", "models=sagan", "seconds=0.01"
    assert "on cuda (Pretend)" in (output := ganzoo_command("check", *settings)) and "All checks passed" in output
    wrong = {torch.ops.aten.threshold_backward: lambda gradient, *_: deepcopy(gradient)}
    with mock.patch.dict(pretend.CUDA_ONLY, wrong):
        assert "sagan: in 32-true, its losses or gradients are not the CPU's" in refusal("check", *settings)
