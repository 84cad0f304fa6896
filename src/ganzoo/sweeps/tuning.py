"""A tuning within its total of minutes: the search, the finalists on new seeds, and what it leaves behind."""

import json
import shutil
import sys
import time
from copy import deepcopy
from dataclasses import asdict
from math import ceil
from pathlib import Path

from ganzoo.callbacks.scores import TIME_SHARE
from ganzoo.config.compose import composed, plain
from ganzoo.config.overrides import config_folders, key_of, unquoted
from ganzoo.core import Config, UserError
from ganzoo.core.console import counted, say, warn
from ganzoo.data.described import report
from ganzoo.files.outputs import Outputs
from ganzoo.files.paths import BEST_FOLDER, TUNING_FILE, shell_line, shell_word
from ganzoo.files.signatures import own_json
from ganzoo.metrics.result import MAIN_SCORES
from ganzoo.report.boards import make_boards
from ganzoo.report.records import find_runs
from ganzoo.report.writing import write_report
from ganzoo.sweeps.halving import RUNGS, Trial, best_first, finalist, promotable
from ganzoo.sweeps.ranges import next_settings, ranges_of
from ganzoo.sweeps.runner import Job
from ganzoo.sweeps.sweep import Workers, run_jobs
from ganzoo.training.starting import checked_class, data_at_scale

TRIALS_FOLDER = ".trials"
FINAL_SHARE = 0.33  # of the total: the finalists' training, without their start and their scores
CURVES = 1 + TIME_SHARE  # a finalist's time with its scores along the way, over that without
HOPELESS = 4  # a model is given up after this many trials, if all have failed
LONGER = 10  # times a finalist's minutes, in the command that is suggested
# A trial is scored once, as it is at its end.
BRIEFLY = ["callbacks.best=null", "callbacks.scores.minutes=null", "metrics.curve_samples=2", "logger=csv"]
BRIEFLY += [f"{key}={10**9}" for key in ("score_every", "grid_every")]


def _overrides(settings: Config) -> list[str]:
    return [f"{key}={json.dumps(value)}" for key, value in settings.items()]


class Tuning:
    """`models` has each one's config under the `shared` overrides. All that it has done is kept in tuning.json."""

    def __init__(
        self, folder: Path, config: Config, models: dict[str, Config], shared: list[str], workers: Workers, since: float
    ) -> None:
        self.folder, self.config, self.models, self.shared, self.workers = folder, config, models, shared, workers
        for own in models.values():
            checked_class(own, None)
        if len(families := {own["model"]["family"] for own in models.values()}) > 1:
            raise UserError(
                f"{' and '.join(models)} do different jobs, and cannot be ranked together. Tune them apart."
            )
        self.draws = not families & {"segment", "detect"}
        if self.draws and config["metrics"]["name"] == "none":
            raise UserError("Tuning needs a score to go by, and metrics=none gives none. Leave it out.")
        self.ranges = {name: ranges_of(own, {*map(key_of, shared)}) for name, own in models.items()}
        self.metrics = next(iter(models.values()))["metrics"]
        self.samples = max(self.metrics["samples"] // 4, min(self.metrics["samples"], 128))  # in a trial's score
        self.asked: Config = {"overrides": shared, "models": list(models)}
        self.asked |= {key: config[key] for key in ("minutes", "repeats", "seed")}
        self.outputs, self.since = Outputs(folder, overwrite=True), since
        self.started: dict[str, Job] = {}

    def _read_data(self) -> str:
        """What the runs would say of it is said once, here. Returns its digest."""
        config = deepcopy(next(iter(self.models.values())))
        config["data"]["holdout"] |= "data.holdout" not in (given := {*map(key_of, self.shared)})
        report(data := data_at_scale(config, checked_class(config, None).needs, given))
        return data.digest

    def _open(self) -> None:
        path = self.folder / TUNING_FILE
        if not path.exists() and self.folder.exists() and any(self.folder.iterdir()):
            raise UserError(f"{self.folder} is not empty, and holds no tuning to go on with. Choose another out=.")
        self.outputs.check([path])
        saved = found if (found := own_json(path)).get("trials") else {}
        self.asked["photos"] = self._read_data()
        if key := next((key for key in saved.get("asked", {}) if saved["asked"][key] != self.asked[key]), None):
            before = "" if key == "photos" else f": {saved['asked'][key]}"
            raise UserError(
                f"The tuning in {self.folder} began with other {key}{before}. To go on with it, give its first "
                "command again, on the same photos. For a new one, choose another out=."
            )
        self.since -= saved.get("seconds", 0)
        self.trials = [Trial(**own) for own in saved.get("trials", [])]
        self.length: float = saved.get("length") or FINAL_SHARE * self.config["minutes"] / self._waves(
            len(self.models) + 1
        )
        self.costs: dict[str, float] = saved.get("costs", {})  # the least seconds that a start and a score have taken
        self.final: Config = saved.get("final", {})

    def _save(self) -> None:
        state = {"asked": self.asked, "seconds": time.monotonic() - self.since, "length": self.length}
        state |= {"costs": self.costs, "trials": list(map(asdict, self.trials)), "final": self.final}
        self.outputs.write(self.folder / TUNING_FILE, json.dumps(state, indent=2) + "\n")

    def _waves(self, rows: int) -> int:
        return ceil(rows * self.config["repeats"] / self.workers.runs)

    @property
    def _left(self) -> float:
        return 60 * self.config["minutes"] - (time.monotonic() - self.since)

    def _overhead(self, final: bool) -> float:
        """A guess at the seconds that a run takes beside its training."""
        scored = (self.metrics["samples"] + self.metrics["curve_samples"]) / self.samples if self.draws else 2
        return 1.1 * (self.costs.get("start", 0) + self.costs.get("score", 0) * (scored if final else 1))

    def _job(self, name: str, folder: Path, model: str, overrides: list[str]) -> Job:
        workers, own = self.workers, [f"model={model}", "data.holdout=true"]
        own += [f"cores={workers.cores}"] * bool(workers.cores)
        words = list({key_of(word): word for word in (*own, *self.shared, *overrides)}.values())
        if folder.parent != self.folder:  # a trial, which logs only to its own folder
            words = [word for word in words if not key_of(word).startswith("logger.")]
        return Job(name, words, folder, gpus=workers.gpus, cores=workers.cores)

    def _of(self, model: str) -> list[Trial]:
        return [own for own in self.trials if own.model == model]

    def _minutes(self, model: str) -> float:
        return self.length * sum(RUNGS[own.rung] for own in self._of(model))

    def _note(self, trial: Trial, job: Job) -> None:
        summary, result = job.summary(), job.result()
        if job.state != "done" or result.main is None:
            trial.failure = job.reason or "it has no score"
            return
        trial.standings.append(result.standing)
        trial.scores.append(result.scores[result.main])
        score, trained = summary["final_score_seconds"], summary["train_seconds"]
        if trial.rung == 0 and job.seconds > score + trained:
            costs = {"start": job.seconds - score - trained, "score": score}
            self.costs = {key: min(own, self.costs.get(key, own)) for key, own in costs.items()}
        found = ", ".join([f"{MAIN_SCORES[result.main]} {trial.scores[-1]:.4g}", *result.flags])
        settings = " ".join(_overrides(trial.settings)).replace("model.", "") or "its defaults"
        say(f"{max(self._left, 0) / 60:4.0f} min left  {trial.name} after {trained:.0f} s: {found}, with {settings}")

    def _next_trial(self) -> Trial | None:
        """Of the model that has had least. Each has its defaults tried, however little time there is."""
        if cut_short := next((own for own in self.trials if own.pending and own.name not in self.started), None):
            return cut_short
        if untried := next((name for name in self.models if not self._of(name)), None):
            self.trials.append(Trial(f"{untried}_0", untried, {}))
            return self.trials[-1]
        finals = self._waves(len(self.models) + 1) * (60 * self.length * CURVES + self._overhead(True))

        def fits(share: float, runs: int = 1) -> bool:
            return 60 * self.length * share + runs * self._overhead(False) < self._left - finals

        hopeful = [name for name in self.models if self.ranges[name] and not self._hopeless(name)]
        if (model := min(hopeful, key=self._minutes, default=None)) is None:
            return None
        trials = self._of(model)
        if best := next((own for own in promotable(trials) if fits(RUNGS[own.rung + 1] - RUNGS[own.rung])), None):
            best.rung += 1
            return best
        if not fits(RUNGS[1], runs=2):  # a new trial that could not go on could not win
            return None
        name, earlier = f"{model}_{len(trials)}", [own.settings for own in best_first(trials, 0)]
        settings = next_settings(self.ranges[model], earlier, self.config["seed"], name)
        self.trials.append(Trial(name, model, {k: v for k, v in settings.items() if v != self.ranges[model][k].usual}))
        return self.trials[-1]

    def _hopeless(self, model: str) -> bool:
        done = [own for own in self._of(model) if not own.pending]
        return len(done) >= HOPELESS and not any(own.standings for own in done)

    def _next_job(self, running: int) -> Job | None:
        for trial in (own for own in self.trials if own.name in self.started):
            if self.started[trial.name].state in ("done", "failed"):
                self._note(trial, self.started.pop(trial.name))
        chosen = self._next_trial() if running < self.workers.runs else None
        self._save()
        if chosen is None:
            return None
        # Its schedule is that of a whole run, so that it can go on.
        budget = [f"minutes={self.length * RUNGS[chosen.rung]:.6f}", f"callbacks.schedule.minutes={self.length:.6f}"]
        own = [*_overrides(chosen.settings), f"seed={self.config['seed']}", f"metrics.samples={self.samples}"]
        folder = self.folder / TRIALS_FOLDER / chosen.name
        job = self.started[chosen.name] = self._job(chosen.name, folder, chosen.model, own + budget + BRIEFLY)
        return job

    def _choose_finalists(self) -> None:
        """Beside them is the first model with its defaults, which shows what the tuning has gained."""
        best = {model: own for model in self.models if (own := finalist(self._of(model)))}
        if not best:
            reason = self.trials[0].failure
            shutil.rmtree(self.folder / TRIALS_FOLDER, ignore_errors=True)
            self.trials = []  # so that another command may use the folder
            raise UserError(f"Every trial failed. The first: {reason}")
        rows = {model: {"model": model, "settings": own.settings, "tuned": True} for model, own in best.items()}
        if best[first := next(iter(best))].settings:
            rows[f"{first}_untuned"] = {"model": first, "settings": {}, "tuned": False}
        seconds = (self._left / self._waves(len(rows)) - self._overhead(True)) / CURVES
        self.final = {"rows": rows, "minutes": float(f"{max(seconds / 60, self.length * RUNGS[0]):.3g}")}

    def _final_jobs(self) -> list[Job]:
        jobs = []
        for seed in range(self.config["seed"] + 1, self.config["seed"] + 1 + self.config["repeats"]):
            for row, own in self.final["rows"].items():
                name, model = f"{row}_seed-{seed}", own["model"]
                spent = {"tuning.trials": len(self._of(model)), "tuning.minutes": round(self._minutes(model), 2)}
                settings = own["settings"] | (spent if own["tuned"] else {}) | {"minutes": self.final["minutes"]}
                jobs.append(self._job(name, self.folder / name, model, _overrides(settings | {"seed": seed})))
        return jobs

    def _finish(self) -> None:
        boards = make_boards(find_runs(self.folder), None)
        winner = next((board.rows[0] for board in boards if board.rows[0].sound), None)
        if winner is not None:
            own = self.final["rows"][winner.best.name.rpartition("_seed-")[0]]
            settings = own["settings"] | {"minutes": round(LONGER * self.final["minutes"], 2)}
            words = ["python", "-m", "ganzoo.train", *config_folders(sys.argv[1:])[0], f"model={own['model']}"]
            words += [*map(unquoted, self.shared), *_overrides(settings)]
            self.final["command"] = shell_line(*words)
            if not (best := self.folder / BEST_FOLDER).exists():
                partial = self.folder / TRIALS_FOLDER / BEST_FOLDER
                shutil.copytree(winner.best.folder, partial, dirs_exist_ok=True).rename(best)
        self._save()
        shutil.rmtree(self.folder / TRIALS_FOLDER, ignore_errors=True)
        write_report(self.folder, self.folder / "report.html", plain(composed("compare", [])))
        if winner is None:
            raise UserError(
                "No finalist finished without collapsing or memorising. Give more minutes=, or more photos."
            )
        say(f"\n{'The winner:':15}{shell_word('run', best)}, a copy of {winner.best.name}")
        say(f"{'Train longer:':15}{self.final['command']}", "bold")

    def run(self) -> None:
        with self.outputs:
            self._open()
            try:
                if not self.final:
                    each = counted(self.workers.runs, "run")
                    say(f"Tuning {', '.join(self.models)} for {self._left / 60:.0f} minutes, {each} at a time.", "bold")
                    run_jobs([], self.folder, True, self._next_job, self.workers)
                    self._choose_finalists()
                    self._save()
                    if len(self.trials) == len(self.models) and any(self.ranges.values()):
                        warn("the time was only enough to try each model's defaults. Give more minutes=.")
                jobs = self._final_jobs()
                runs = f"{counted(len(jobs), 'run')} of {counted(self.final['minutes'], 'minute')}"
                say(f"Training the finalists on new seeds: {runs}.", "bold")
                run_jobs(jobs, self.folder, quiet=True)
            finally:
                self._save()
            self._finish()
