"""What can be done with a model depends on its task. Commands ask the task, and never look at the model's name."""

from collections.abc import Callable
from typing import Any

from ganzoo.models.base import ZooModule
from ganzoo.tasks.detect import Detect
from ganzoo.tasks.generate import Generate
from ganzoo.tasks.paint import Paint
from ganzoo.tasks.segment import Segment
from ganzoo.tasks.task import Task
from ganzoo.tasks.translate import Translate

TASKS: dict[str, Callable[[Any], Task]] = {
    "gan": Generate,
    "paint": Paint,
    "translate": Translate,
    "segment": Segment,
    "detect": Detect,
}


def task_of(model: ZooModule) -> Task:
    return TASKS[model.spec["family"]](model)
