"""What can be done with a model depends on its task. Commands ask the task, and never look at the model's name."""

from ganzoo.core import registry
from ganzoo.models.base import ZooModule
from ganzoo.tasks.task import Evaluator, Task

__all__ = ["Evaluator", "Task", "task_of"]


def task_of(model: ZooModule) -> Task:
    return registry.lookup("task", model.spec["family"], "model.family")(model)
