"""Freed memory stays in the process while a CPU trains, and no longer than that in a user's own program."""

import platform
import sys

import pytest
import pytorch_lightning as pl
from support import finish, plain_trainer, spawn

import ganzoo
from ganzoo.data import ImageDataModule
from ganzoo.runtime import allocator

RESIDENT = """
import psutil
from ganzoo.runtime import allocator

def resident():
    b"x" * (size := 200 << 20)
    print(psutil.Process().memory_info().rss // size)

resident()
allocator.keep_freed_memory("fit")
resident()
allocator.return_freed_memory("fit")
resident()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is changed")
def test_freed_memory_is_kept_and_then_returned():
    assert finish(spawn(RESIDENT, launcher=(sys.executable, "-c"))).split() == ["0", "1", "0"]


@pytest.mark.parametrize(("keepers", "afterwards"), [((), allocator.USUAL), (("command",), allocator.KEEPING)])
def test_a_users_trainer_keeps_it_until_the_fit_ends(monkeypatch, keepers, afterwards):
    settings, in_steps = [], []
    monkeypatch.setattr(allocator, "_keepers", set(keepers))
    monkeypatch.setattr(allocator, "_set", settings.append)
    note = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: in_steps.append(settings[-1]))
    data = ImageDataModule(data="orchard", options={"count": 8}, batch_size=4)
    plain_trainer(max_steps=1, callbacks=[note]).fit(ganzoo.create("dcgan", size="tiny"), data)
    assert in_steps == [allocator.KEEPING] and settings[-1] == afterwards
