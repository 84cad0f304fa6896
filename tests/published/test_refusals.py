"""Files that are not taken end in one line, and nothing in them runs."""

import io
import os
import pickle
from collections import OrderedDict
from pathlib import Path

import authors
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ganzoo_command, refusal

import ganzoo
from ganzoo import UserError
from ganzoo.published.nvlabs import Module


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def snapshot():
    case = authors.recorded()["stylegan3 32"]
    return next(iter(authors.contents(case, authors.states_of(case)).values()))


def saved(content, **options):
    torch.save(content, file := io.BytesIO(), **options)
    return file.getvalue()


def refused(content):
    Path("file.pkl").write_bytes(content)
    with pytest.raises(UserError) as caught:
        ganzoo.load("file.pkl")
    assert "\n" not in str(caught.value) and not Path("ran").exists()
    return str(caught.value)


WRITERS = {
    "NVlabs' pickle": lambda call: authors.pickled(snapshot() | {"augment_pipe": call}),
    "protocol 3": lambda call: authors.pickled({"G": call}, 3),
    "protocol 0": lambda call: pickle.dumps(call, 0),
    "torch's zip": lambda call: saved({"g_ema": call}),
    "torch's older format": lambda call: saved({"g_ema": call}, _use_new_zipfile_serialization=False),
    "within a storage": lambda call: pickle.dumps(
        Calls(torch.storage._load_from_bytes, saved(call, _use_new_zipfile_serialization=False))
    ),
    "a plain pickle as a storage": lambda call: pickle.dumps(
        Calls(torch.storage._load_from_bytes, pickle.dumps(call, 2))
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("call", [Calls(os.mkdir, "ran"), Calls(exec, "open('ran', 'w')")], ids=["mkdir", "exec"])
def test_a_file_that_names_another_global_is_refused_and_not_run(writer, call):
    message = refused(WRITERS[writer](call))
    assert writer == "protocol 0" or "which ganzoo will not run" in message


def test_the_commands_refuse_such_a_file_and_such_a_discriminator_beside_a_good_one():
    Path("bad.pkl").write_bytes(pickle.dumps(Calls(os.mkdir, "ran")))
    torch.save(Calls(os.mkdir, "ran"), authors.write("biggan 32").with_name("D.pth"))
    for command in (["sample", "run=bad.pkl"], ["train", "init=bad.pkl"], ["export", "run=published/G_ema.pth"]):
        message = refusal(*command)
        assert "mkdir" in message and message.count("\n") == 1 and not Path("ran").exists()


def test_a_pickle_cannot_change_what_it_names():
    for name in (b"torch._utils\n_rebuild_tensor_v2", b"collections\nOrderedDict", b"dnnlib.util\nEasyDict"):
        refused(b"\x80\x02c" + name + b"\nN}Vchanged\nK\x01s\x86b.")
    assert not hasattr(torch._utils._rebuild_tensor_v2, "changed") and not hasattr(Module, "changed")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["stylegan3 32", "dcgan grey"]), st.floats(0, 0.999))
def test_a_file_that_is_cut_short_is_refused(name, share):
    content = authors.write(name).read_bytes()
    assert "cut short" in refused(content[: int(share * len(content))])


def test_other_files_are_named_for_what_they_are():
    assert "TensorFlow pickle" in refused(b"\x80\x03cdnnlib.tflib.network\nNetwork\n)\x81.")
    assert "StyleGAN3" in refused(
        authors.pickled({"G_ema": authors.as_modules({"synthesis.input.freqs": torch.ones(2)}, {})})
    )
    assert "Git LFS" in refused(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    assert "nor a published one" in refused(saved(torch.nn.Linear(2, 2).state_dict()))
    assert "nor a published one" in refused(saved([1, 2]))
    for name in ("biggan 32", "mimicry 32", "dcgan grey", "cyclegan 64", "spade 64", "studiogan 32"):
        authors.write(name, name)
        assert "holds a discriminator" in refused(next(Path(name).rglob("*D*.pth")).read_bytes())
    assert "G_ema.pth" in refusal("sample", "run=biggan 32")


def test_a_variant_is_refused_and_never_drawn_wrongly():
    state = torch.load(authors.write("cyclegan 64"))
    assert "also has model.2.weight" in refused(saved(state | {"model.2.weight": torch.ones(4)}))  # BatchNorm
    state = torch.load(authors.write("dcgan grey"))
    assert "cannot load" in refused(saved(state | {"main.12.weight": torch.ones(4, 1, 1, 1)}))
    content = snapshot()
    content["G_ema"]["state"]["_modules"]["mapping"]["state"]["_modules"]["fc0"]["state"]["activation"] = "relu"
    assert "activation is 'relu'" in refused(authors.pickled(content))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["biggan 32", "dcgan grey", "mimicry 32", "stylegan3 32"]), st.data())
def test_a_tensor_that_is_missing_or_misshapen_is_refused(name, data):
    state = authors.states_of(authors.recorded()[name])["G"]
    key = data.draw(st.sampled_from([key for key in state if not key.endswith(("sv0", "resample_filter"))]))
    state[key] = data.draw(st.sampled_from([None, torch.ones(7, 5), torch.ones(0)]))
    refused(saved({key: tensor for key, tensor in state.items() if tensor is not None}))


def test_a_small_file_cannot_ask_for_a_large_model():
    state = authors.states_of(authors.recorded()["stylegan3 32"])["G"]
    refused(saved(state | {"synthesis.b4.const": torch.ones(60_000, 4, 4)}))
    assert "more values than" in refused(saved(state | {"synthesis.b4.const": torch.ones(1).expand(10**9, 4, 4)}))
    loop = authors.as_modules({}, {})
    loop["state"]["_modules"] = OrderedDict(again=loop)
    with pytest.raises(ValueError, match="too many modules"):
        ganzoo.published.nvlabs.weights_of(loop)


def test_a_discriminator_of_another_layout_is_left_out_with_a_warning():
    path = authors.write("biggan 32")
    torch.save(torch.load("published/D.pth") | {"classifier.weight": torch.ones(3, 16)}, "published/D.pth")
    assert "left out, because it also has classifier.weight" in ganzoo_command("sample", f"run={path}", "n=1")
