"""Lightning callbacks for ganzoo's models. Each works alone in any Trainer, and conf/callbacks lists a run's."""

from ganzoo.callbacks.checkpoints import BestCheckpoint, LastCheckpoint
from ganzoo.callbacks.final import FinalEvaluation
from ganzoo.callbacks.losses import LogLosses
from ganzoo.callbacks.progress import ProgressBar
from ganzoo.callbacks.sample_grids import SampleGrids
from ganzoo.callbacks.schedule import ScheduleFromTime
from ganzoo.callbacks.scores import FIDKID, LabelScores
from ganzoo.callbacks.seeding import SeedEachStep
from ganzoo.callbacks.stopping import Budget, StopOnDivergence, StopOnSignal

__all__ = [
    "FIDKID", "BestCheckpoint", "Budget", "FinalEvaluation", "LabelScores", "LastCheckpoint", "LogLosses",
    "ProgressBar", "SampleGrids", "ScheduleFromTime", "SeedEachStep", "StopOnDivergence", "StopOnSignal",
]  # fmt: skip
