"""Two ranks, in real processes, on gloo."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

import pytest
import torch
from support import (
    MODELS,
    OWN,
    TINY,
    UNSCORED,
    assert_same_state,
    finish,
    ganzoo_command,
    last_checkpoint,
    spawn,
    summary,
    wait_for_step,
)

pytestmark = pytest.mark.slow

TWO = ["trainer.devices=2", "trainer.accelerator=cpu"]
# Nothing in this model or its losses looks across samples. With β1 = 0, Adam's first moment is the gradient itself.
PER_SAMPLE = [
    *UNSCORED,
    "model=gan",
    "model.betas=[0,0.9]",
    "add=gp+bcr+zcr+diffaug+fq",
    "model.fq.layers=[0]",
    "steps=1",
]
PER_SAMPLE += ["model.lr.discriminator=0", "data.flip=true", "data.classes=true"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture
def reference():
    ganzoo_command("train", *PER_SAMPLE, "out=one")

    def assert_equal_gradients(run):
        one, other = last_checkpoint("one"), last_checkpoint(run)
        assert all(state["exp_avg"].any() for state in one["optimizers"].values())
        torch.testing.assert_close(one["optimizers"], other["optimizers"], atol=1e-6, rtol=1e-4)
        key = "terms.fq.quantizers.0.codes"
        torch.testing.assert_close(one["state_dict"][key], other["state_dict"][key])

    return assert_equal_gradients


def test_an_upsampler_trains_on_two_ranks_in_micro_batches():
    sizes = "data.resolution=128x64", "model.base_resolution=32", "data.options.count=16"
    sizes += "schedule_steps=2", "model.upsampling.alone=0.5"
    finish(spawn(*UNSCORED, *TWO, *sizes, "model=bigbigan", "accumulate=2", "steps=2", "out=run"))
    moments = {name: own["exp_avg"] for name, own in last_checkpoint("run")["optimizers"].items()}
    weights = [name for name in moments if name.startswith("upsampler") and name.endswith("weight")]
    assert len(weights) > 5 and all(moments[name].any() for name in weights)


def test_micro_batches_give_the_whole_batchs_gradient(reference):
    ganzoo_command("train", *PER_SAMPLE, "accumulate=3", "out=pieces")
    reference("pieces")


def test_two_ranks_under_torchrun_give_one_ranks_gradient(reference):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    finish(
        spawn(
            *PER_SAMPLE,
            *TWO,
            "accumulate=2",
            launcher=[*launcher, f"--master-port={free_port()}", "-m", "ganzoo.train"],
        )
    )
    (run,) = Path("outputs").iterdir()
    assert summary(run)["world_size"] == 2
    reference(run)


@pytest.mark.parametrize("cluster", ["by hand", "slurm"])
def test_two_nodes(cluster, reference):
    port, processes = free_port(), []
    for node in "01":
        place = {"NODE_RANK": node, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
        if cluster == "slurm":
            place = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "1", "SLURM_JOB_NAME": "job", "SLURM_LOCALID": "0"}
            place |= {"SLURM_PROCID": node, "SLURM_NODEID": node, "SLURM_NODELIST": "127.0.0.1", "MASTER_PORT": port}
        processes.append(spawn(*PER_SAMPLE, "trainer.num_nodes=2", "out=two", env=os.environ | place))
    outputs = [finish(process) for process in processes]
    assert ["Trained" in output for output in outputs] == [True, False]
    assert summary("two")["world_size"] == 2
    reference("two")


def test_ranks_see_different_data_share_the_scoring_and_end_equal(tmp_path):
    settings = [
        *TINY,
        *TWO,
        "model=bigbigan",
        "add=fq",
        "metrics=fast",
        "metrics.curve_samples=33",
        "metrics.samples=51",
    ]
    environment = os.environ | {"REPORT": "rank", "GANZOO_CACHE": str(tmp_path / "cache")}
    finish(spawn(*settings, "steps=4", "out=run", launcher=[sys.executable, OWN / "rank_report.py"], env=environment))
    first, second = (torch.load(f"rank_{rank}.pt") for rank in (0, 1))
    for key in ("images", "latents"):
        both = torch.cat(first[key] + second[key])
        assert len(both.unique(dim=0)) == len(both) == 4 * 8
    torch.testing.assert_close(first["state"], second["state"], rtol=0, atol=0)
    assert (first["writes"], second["writes"]) == (True, False)
    assert (first["features"], second["features"]) == ([32, 8, 8, 16], [32, 8, 8, 17])  # each times itself on 8
    assert len(list(tmp_path.glob("cache/images/*.u8"))) == 1

    ganzoo_command("evaluate", "run=run", "metrics=fast", "out=alone.json")
    alone = json.loads(Path("alone.json").read_text())
    assert summary("run")["protocol"] == alone["protocol"] and alone["protocol"]["fake_count"] == 51
    assert summary("run")["scores"] == pytest.approx(alone["scores"], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("model", ["sygan", "ssd", "cyclegan"])
def test_two_ranks_score_labelled_images_as_one_does(model, segmenter):
    scoring = ["metrics=fast", f"metrics.judge={segmenter}"] if model == "sygan" else []
    scoring += ["metrics=fast", "steps=2"] if model == "cyclegan" else ["steps=30"]
    finish(spawn(*UNSCORED, *TWO, f"model={model}", *scoring, "data.options.count=44", "out=run"))
    ganzoo_command("evaluate", "run=run", "metrics=fast", "out=alone.json")
    alone = json.loads(Path("alone.json").read_text())
    assert summary("run")["protocol"] == alone["protocol"] and alone["protocol"]["real_count"] == 11
    for part in ("scores", "errors"):
        assert summary("run")[part] == pytest.approx(alone[part], rel=1e-2, abs=1e-4)


def test_every_model_keeps_its_ranks_equal_in_a_plain_trainer():
    output = finish(
        spawn(launcher=[sys.executable, OWN / "all_models.py"], env=os.environ | {"PYTHONPATH": str(OWN.parent)})
    )
    assert output.count("agrees") == len(MODELS)


def test_a_failing_rank_ends_the_job_and_shows_its_error():
    own = {"_target_": "own_networks.Faulty", "start": 3, "stop": 4, "raises": True}
    settings = [f"+model.generator.{key}={value}" for key, value in own.items()]
    process = spawn(*UNSCORED, *TWO, *settings, "steps=99999", env=os.environ | {"PYTHONPATH": str(OWN)})
    assert "rank one has tripped" in finish(process, None)


def test_sigterm_stops_both_ranks_and_they_resume_exactly():
    settings = [*UNSCORED, *TWO, "model=fqgan", "steps=40"]
    finish(spawn(*settings, "out=straight", launcher=[Path(sys.executable).with_name("ganzoo"), "train"]))
    process = spawn(*settings, "out=my run")
    wait_for_step("my run", 3, process)
    process.terminate()
    finish(process, 128 + signal.SIGTERM)
    assert summary("my run")["steps"] < 40
    finish(spawn("resume=my run"))
    assert summary("my run")["world_size"] == 2
    assert_same_state("my run", "straight")
