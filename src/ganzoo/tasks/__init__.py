"""What can be done with a model depends on its task. Commands ask the task, and never look at the model's name."""

from ganzoo.models.base import ZooModule
from ganzoo.models.gan import GAN
from ganzoo.tasks.generate import Generate
from ganzoo.tasks.task import Task


def task_of(model: ZooModule) -> Task:
    assert isinstance(model, GAN)
    return Generate(model)
