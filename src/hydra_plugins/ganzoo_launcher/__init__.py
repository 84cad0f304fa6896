"""hydra/launcher=processes. Every Hydra application imports this module, so it imports ganzoo only when it is used."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from ganzoo.runs.runner import Job


class ProcessLauncher(Launcher):
    """Hands each batch of a sweep's jobs to ganzoo's runner, and gives the sweeper their scores."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.loader, self.config = hydra_context.config_loader, config
        self.jobs: dict[str, Job] = {}

    def _job(self, overrides: Sequence[str], folder: Path) -> "Job":
        from ganzoo.config.checks import check
        from ganzoo.runs.runner import Job
        from ganzoo.runs.sweep import gpus_wanted

        config = self.loader.load_sweep_config(self.config, list(overrides))
        check({"cores": config.cores})
        name = str(config.hydra.sweep.subdir)
        own = [override for override in overrides if not override.lstrip("+~").startswith(("out=", "hydra.", "hydra/"))]
        return Job(name, own, folder / name, gpus=gpus_wanted(config.trainer), cores=config.cores)

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from ganzoo.runs.sweep import failure, print_ranking, run_jobs

        folder = Path(self.config.hydra.sweep.dir)
        jobs = [self._job(overrides, folder) for overrides in job_overrides]
        distinct = {job.name: job for job in jobs}  # an adaptive sweeper may propose the same settings twice
        run_jobs(list(distinct.values()), folder)
        self.jobs |= distinct
        print_ranking(list(self.jobs.values()), folder)
        returns = []
        for overrides, job in zip(job_overrides, (distinct[job.name] for job in jobs), strict=True):
            done = job.state == "done"
            value: Any = job.result().main_value if done else failure(list(distinct.values()))
            status = JobStatus.COMPLETED if done else JobStatus.FAILED
            returns.append(JobReturn(list(overrides), working_dir=str(job.folder), status=status, _return_value=value))
        return returns
