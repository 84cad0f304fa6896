"""hydra/launcher=processes. Every Hydra application imports this module, so it imports ganzoo only when it is used."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from ganzoo.sweeps.runner import Job


class ProcessLauncher(Launcher):
    """Hands each batch of a sweep's jobs to ganzoo's runner, and gives the sweeper their scores."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        from ganzoo.sweeps.sweep import check_sweep_folder

        check_sweep_folder(Path(config.hydra.sweep.dir))
        self.loader, self.config = hydra_context.config_loader, config
        self.jobs: dict[str, Job] = {}
        self.overrides: dict[str, list[str]] = {}  # of the first job to take each name

    def _job(self, overrides: Sequence[str], folder: Path) -> "Job":
        from ganzoo.core import check
        from ganzoo.sweeps.runner import Job
        from ganzoo.sweeps.sweep import gpus_wanted
        from ganzoo.training.config import TrainSettings

        config = self.loader.load_sweep_config(self.config, list(overrides))
        check(TrainSettings, {"cores": config.cores})
        name = str(config.hydra.sweep.subdir)
        own = [override for override in overrides if not override.lstrip("+~").startswith(("out=", "hydra.", "hydra/"))]
        if self.overrides.setdefault(name, own) != own:  # it differs from another job in a way that its name hides
            name += f"_{sha256(ascii(own).encode()).hexdigest()[:6]}"
        return Job(name, own, folder / name, gpus=gpus_wanted(config.trainer), cores=config.cores)

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from ganzoo.sweeps.sweep import failure, objective, print_ranking, run_jobs

        folder = Path(self.config.hydra.sweep.dir)
        jobs = [self._job(overrides, folder) for overrides in job_overrides]
        distinct = {job.name: job for job in jobs}  # an adaptive sweeper may propose the same settings twice
        run_jobs(list(distinct.values()), folder)
        self.jobs |= distinct
        print_ranking(list(self.jobs.values()), folder)
        sweeper, returns = self.config.hydra.sweeper, []
        # A search goes on past failed trials, which count as the worst. It fails only if all of them do.
        hopeful = initial_job_idx + len(jobs) < sweeper.get("n_trials", 0) or any(
            job.state == "done" for job in self.jobs.values()
        )
        for overrides, job in zip(job_overrides, (distinct[job.name] for job in jobs), strict=True):
            done = job.state == "done" or ("direction" in sweeper and hopeful)
            result = job.result() if job.state == "done" else None
            value: Any = objective(result, sweeper) if done else failure(list(self.jobs.values()))
            status = JobStatus.COMPLETED if done else JobStatus.FAILED
            returns.append(JobReturn(list(overrides), working_dir=str(job.folder), status=status, _return_value=value))
        return returns
