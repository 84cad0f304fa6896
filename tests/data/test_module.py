"""The data module, on its own and under a Trainer."""

import pytest
import pytorch_lightning as pl
import torch
from support import photos, plain_trainer

import ganzoo
from ganzoo.data import ImageDataModule
from ganzoo.models import GAN, SSD


def test_it_yields_batches_of_images_without_a_trainer():
    loader = ImageDataModule(photos("it's ${HOME}", 10), resolution=32, batch_size=4).train_dataloader()
    batches = [*loader, *loader]
    assert len(loader) == 3 and all(batch.images.shape == (4, 3, 32, 32) and batch.labels is None for batch in batches)
    assert -1 <= batches[0].images.min() < 0 < batches[0].images.max() <= 1
    assert torch.cat([batch.ids for batch in batches])[:20].bincount().tolist() == [2] * 10


def test_each_kind_of_label_has_a_field_of_its_own():
    fields = {"biggan": ("labels", 4), "gaugan": ("maps", 7), "ssd": ("boxes", 6), "unit": ("images_b", 0)}
    data = ImageDataModule(data="orchard", batch_size=2, options={"count": 40})
    for name, (field, classes) in fields.items():
        trainer = plain_trainer(max_steps=1)
        trainer.fit(ganzoo.create(name, size="tiny", classes=classes), data)
        batch = next(iter(trainer.train_dataloader))._asdict()
        assert {key for key, value in batch.items() if value is not None} - {"ids"} == {"images", field}


def test_a_model_takes_its_classes_names_and_sizes_from_the_data():
    photos("set/cat", 3)
    photos("set/dog", 5, first=3)
    model = GAN(size="tiny", classes=2)
    plain_trainer(max_epochs=2).fit(model, ImageDataModule("set", batch_size=4))
    assert (model.classes, model.spec["class_sizes"], model.steps) == (["cat", "dog"], [3, 5], 4)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (lambda: GAN(size="tiny"), {"resolution": 64}, "resolution=64 and the model 32"),
        (lambda: GAN(size="tiny"), {"classes": True}, r"classes=\['cat', 'dog'\]"),
        (lambda: GAN(size="tiny", classes=3), {}, r"classes=\['cat', 'dog'\]"),
        (lambda: GAN(size="tiny", classes=["dog", "cat"]), {}, r"classes=\['cat', 'dog'\]"),
        (lambda: GAN(size="tiny"), {"flipp": True}, "Did you mean data.flip"),
        (lambda: GAN(size="tiny"), {"batch_size": 0}, "whole number"),
        (lambda: GAN(size="tiny"), {"root": "sett"}, "Did you mean set"),
        (lambda: SSD(size="tiny", classes=2), {"data": "folder"}, "needs boxes"),
    ],
)
def test_data_that_does_not_fit_is_refused(model, settings, message):
    photos("set/cat", 2)
    photos("set/dog", 2, first=2)
    with pytest.raises(ganzoo.UserError, match=message):
        plain_trainer(max_steps=1).fit(model(), ImageDataModule(**{"root": "set"} | settings))


def test_any_lightning_module_can_train_on_it():
    class Mean(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.value, self.ids = torch.nn.Parameter(torch.zeros(())), []

        def training_step(self, batch, batch_idx):
            self.ids += batch.ids.tolist()
            return (batch.images - self.value).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    plain_trainer(max_epochs=1).fit(model := Mean(), ImageDataModule(photos("set", 6), batch_size=3))
    assert sorted(model.ids) == [*range(6)] and model.value != 0
