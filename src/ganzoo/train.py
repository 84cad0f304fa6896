"""python -m ganzoo.train: train a model, continue a run, or sweep."""

import json
import os
import re
import signal
import sys
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import DictConfig

from ganzoo.cli.launch import given_keys, launch, load_libraries
from ganzoo.config.presets import check_attached, check_plain
from ganzoo.core import Config, UserError
from ganzoo.data.readers import check_paths
from ganzoo.files.paths import VERDICT_FILE, check_no_run, checkpoint_of, output_path, user_path
from ganzoo.training.config import callback_links, checked_training, own_modules, resolve_training
from ganzoo.training.inherit import resumed_config
from hydra_plugins.ganzoo_launcher import ProcessLauncher


def _in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN or "GANZOO_SWEEP_JOB" in os.environ


def _searching() -> bool:
    """Whether this is a trial of a sweeper such as Optuna, under a launcher that gives it what `train` returns."""
    return HydraConfig.get().mode == RunMode.MULTIRUN and "direction" in HydraConfig.get().sweeper


def _asks_whether_it_helps(config: Config) -> bool:
    return "judge" in config.get("study", {}) and not config["stages"]


def _study(config: Config) -> None:
    from ganzoo.config.compose import composed, plain
    from ganzoo.files.outputs import write_own
    from ganzoo.report.writing import write_report
    from ganzoo.sweeps.sweep import failure, run_jobs, study_jobs

    folder, hydra, study = output_path(config["out"], "study"), HydraConfig.get(), None
    # A stage that has finished stays so when others are left out or put back.
    shared = [word for word in hydra.overrides.task if not word.startswith(("out=", "stages."))]
    if _asks_whether_it_helps(config):
        from ganzoo.sweeps.does_it_help import DoesItHelp

        study = DoesItHelp(config, folder)
        config, shared = config | {"stages": study.stages()}, study.shared(shared, hydra.runtime.choices["data"])
    jobs, report = study_jobs(config, folder, shared)
    run_jobs(jobs, folder)
    if contrast := study.contrast() if study and not failure(jobs) else None:
        write_own(folder / VERDICT_FILE, json.dumps(contrast.as_dict(), indent=2) + "\n")
    if any(job.state == "done" and job.command == "train" for job in jobs):
        whole = {} if failure(jobs) is None else {"rescore": None}
        write_report(folder, folder / "report.html", plain(composed("compare", report)) | whole, not contrast)
    if error := failure(jobs):
        raise error
    if contrast:
        contrast.show()


def _folder_and_checkpoint(config: Config) -> tuple[Path | None, Path | None]:
    """Where to train, and the checkpoint to resume from if there is one."""
    if config["resume"] is not None:
        last = checkpoint_of("resume", config["resume"], ("last",))
        if last.parts[-2:] != ("checkpoints", "last.ckpt"):
            raise UserError(f"resume= takes a run folder. To start a new run from {last}, use init=.")
        if config["out"] is not None and user_path(config["out"]).resolve() != last.resolve().parents[1]:
            raise UserError("A resume continues in the run's own folder. Leave out out=, or copy the run there first.")
        return last.parents[1], last
    hydra = HydraConfig.get()
    out = hydra.runtime.output_dir if hydra.mode == RunMode.MULTIRUN else config["out"]
    folder = None if out is None else user_path(out)
    if folder is not None and _in_sweep() and (last := folder / "checkpoints" / "last.ckpt").exists():
        return folder, last  # the sweep was run again, or the cluster requeued this job
    first_rank = not any(int(os.environ.get(key, 0)) for key in ("LOCAL_RANK", "RANK", "NODE_RANK", "SLURM_PROCID"))
    if folder is not None and first_rank:
        check_no_run(folder)
    return folder, None


def train(composed: DictConfig) -> float | None:
    """Returns the best checkpoint's main score (KID, mAP or mIoU), for Hydra's sweepers."""
    given, asked = given_keys(), checked_training(composed)
    if (asked["stages"] or _asks_whether_it_helps(asked)) and "GANZOO_SWEEP_JOB" not in os.environ:
        check_paths(asked["data"])
        _study(resolve_training(composed))
        return None
    out, last_path = _folder_and_checkpoint(asked)
    init_path = checkpoint_of("init", asked["init"]) if asked["init"] is not None and last_path is None else None
    if last_path is None:
        check_paths(asked["data"])
    if last_path is None and init_path is None:
        check_attached(asked["model"], given)
        if asked["freeze"] or asked["finetune"] is True:
            key = "freeze" if asked["freeze"] else "finetune"
            raise UserError(f"{key}= is for weights that were trained before, so it needs init=RUN.")

    load_libraries()
    from ganzoo import published
    from ganzoo.core.console import say, warn
    from ganzoo.models import checkpoint
    from ganzoo.sweeps.sweep import objective
    from ganzoo.training import fit, messages
    from ganzoo.training.finetune import start_from

    last = None if last_path is None else checkpoint.read(last_path)
    init = None if init_path is None else published.read(init_path)
    inherited = init is not None and start_from(init, composed, given)
    trust = asked["trust"] + own_modules(asked) if inherited else None
    config = resolve_training(composed)
    check_plain(config["model"], given if last is None else [])
    if last is not None:
        config["trust"] += own_modules(asked)
        config = resumed_config(last["run"]["config"], config, given, callback_links(composed))
        trust = config["trust"]
    elif config["logger"]["name"] == "wandb" and config["logger"]["group"] is None and out and _in_sweep():
        config["logger"]["group"] = out.resolve().parent.name

    run = fit.train(config, out, last=last, init=init, trust=trust, given=given)
    if run.folder is None:  # rank 0 reports, and another's error code would have it killed before it had
        return None
    if run.status == "diverged" and _searching():
        warn(messages.divergence(run))
        return objective(None, HydraConfig.get().sweeper)
    if run.status == "diverged":
        raise UserError(messages.divergence(run))
    if run.status == "interrupted":
        say(messages.interruption(run))
        number = run.stop_signal or signal.SIGTERM
        if "SUBMITIT_EXECUTOR" in os.environ:
            signal.raise_signal(number)  # submitit's handler is back in place, and requeues the job
        sys.exit(128 + number)
    messages.closing(run)
    return objective(run.final, HydraConfig.get().sweeper) if _searching() else run.final.main_value


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if "hydra/launcher=submitit_slurm" in arguments:
        arguments = ["hydra.launcher.max_num_timeout=100", *arguments]  # the plug-in's own default is never to requeue
    # Hydra fails to add keys to its default params, which are null. A plain override means the same.
    arguments = [re.sub(r"""^\+*hydra\.sweeper\.params\.([^=]+=)(['"]?)(.*)\2$""", r"\1\3", word) for word in arguments]
    Plugins.instance().register(ProcessLauncher)  # Hydra's search for plug-ins misses editable installs
    launch("train", train, arguments)


if __name__ == "__main__":
    main()
