"""Each published format against what its authors' code gave, as it is loaded and after an export."""

import shutil
from pathlib import Path

import authors
import numpy as np
import pytest
import torch
from PIL import Image
from support import ganzoo_command, photos, pixels, refusal

import ganzoo
from ganzoo import published
from ganzoo.core import to_bytes

DRAWN = [name for name, case in authors.recorded().items() if "outputs" in case]
SLOW = ("rosinality", "ssd", "nvlabs 1024", "spade most")


def assert_as_recorded(model, case, keys):
    found = authors.outputs(model, case)
    for key in keys:
        span, *values = case["outputs"][key]
        assert authors.digest(found[key]) == pytest.approx([span, *values], rel=1e-5, abs=1e-4 * span), key


@pytest.mark.parametrize("name", [pytest.param(own, marks=[pytest.mark.slow] * own.startswith(SLOW)) for own in DRAWN])
def test_a_file_and_its_export_give_what_the_authors_code_gives(name):
    case, path = authors.recorded()[name], authors.write(name)
    assert_as_recorded(ganzoo.load(path), case, case["outputs"])
    ganzoo_command("export", f"run={path}", "onnx=false", "out=exported")
    assert_as_recorded(ganzoo.load("exported"), case, [key for key in case["outputs"] if "logits" not in key])
    assert "that file's licence applies" in Path("exported/README.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nvlabs 32", "mimicry 32", "spade 128x64"])
def test_a_published_generator_has_an_onnx_file(name):
    assert "Warning" not in ganzoo_command("export", f"run={authors.write(name)}", "out=exported")
    assert Path("exported/generator.onnx").is_file()


@pytest.mark.parametrize("name", ["nvlabs 32", "dcgan grey"])
def test_a_file_is_known_by_its_contents_and_not_its_name(name):
    path = authors.write(name)
    shutil.copy(path, "weights.safetensors")
    assert torch.equal(ganzoo.load("weights.safetensors").sample(3), ganzoo.load(path).sample(3))


def test_a_state_dict_may_be_of_data_parallel_in_half_precision_and_in_torchs_older_format():
    state = torch.load(path := authors.write("dcgan colour"))
    torch.save({f"module.{k}": x.half() for k, x in state.items()}, "G.pt", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(ganzoo.load("G.pt").sample(2), ganzoo.load(path).sample(2), rtol=0, atol=1)


def test_sampling_leaves_the_imported_statistics_as_they_are():
    for name in ("biggan 32", "nvlabs 32"):
        saved = published.read(path := authors.write(name, name))["state_dict"]
        model = ganzoo.load(path)
        model.sample(2, truncation=0.5)
        torch.testing.assert_close({key: model.state_dict()[key] for key in saved}, saved, rtol=0, atol=0)


def test_the_commands_sample_a_class_and_score_a_published_file():
    path = authors.write("biggan 32")
    ganzoo_command("sample", f"run={path}", "n=2", "label=2", "out=drawn")
    assert torch.equal(pixels("drawn/000001.png"), ganzoo.load(path).sample(2, label=2)[1])
    assert "real=PATH" in refusal("evaluate", f"run={path}", "metrics=fast")
    scores = ganzoo_command("evaluate", f"run={path}", f"real={photos('real', 8)}", "metrics=fast", "metrics.samples=8")
    assert "8 samples against 8 images" in scores


def test_a_rosinality_generator_is_truncated_toward_its_own_mean_style():
    layout = authors.recorded()["rosinality 32"]["networks"]["G"]
    narrow = {name: [*own[:2], *(8 if side == 512 else side for side in own[2:])] for name, own in layout.items()}
    torch.save({"g_ema": (state := authors.seeded("G", narrow, False))}, "measured.pt")
    torch.save({"g_ema": state, "latent_avg": torch.ones(32)}, "stored.pt")
    measured, stored = (ganzoo.load(name).average["generator"] for name in ("measured.pt", "stored.pt"))
    assert torch.equal(stored.centres, torch.ones(1, 32))
    torch.testing.assert_close(
        measured.centres[0], measured.mapping(torch.randn(9999, 32), None).mean(0), rtol=0, atol=0.1
    )


def test_spade_paints_a_whole_wide_map_with_its_instances():
    model = ganzoo.load(path := authors.write("spade 128x64"))
    maps = authors.label_maps(1, 5, False, 64, 128)
    instances = authors.instance_maps(maps)
    Image.fromarray(maps[0].byte().numpy()).save("map.png")
    Image.fromarray(instances[0].numpy().astype(np.uint16)).save("objects.png")
    ganzoo_command("predict", f"run={path}", "input=map.png", "instances=objects.png", "out=painted")
    with torch.no_grad():
        wanted = to_bytes(model(maps, torch.zeros(1, 1), instances))
    assert torch.equal(pixels("painted/map.png"), wanted[0])
    assert not torch.equal(model.paint(maps), wanted)
    assert "predict" in refusal("sample", f"run={path}")


def test_spade_reads_ade20ks_values_and_keeps_its_statistics_when_it_is_given_maps():
    model = ganzoo.load(path := authors.write("spade 64"))
    maps = authors.label_maps(2, 5, True, 64, 64).byte()
    wanted = model.paint(maps)
    Image.fromarray((maps[0] + 1).numpy()).save("map.png")  # in which 0 is void
    ganzoo_command("predict", f"run={path}", "input=map.png", "out=painted")
    torch.testing.assert_close(pixels("painted/map.png"), wanted[0], rtol=0, atol=1)
    assert "instances=" in refusal("predict", f"run={path}", "input=map.png", "instances=map.png")
    model.remember(torch.rand(2, 3, 64, 64), maps)
    assert torch.equal(model.paint(maps), wanted)


def test_spade_asks_for_the_options_that_its_weights_do_not_tell():
    path = authors.write("spade 64")
    options = path.with_name("opt.txt")
    text, side = options.read_text(), ganzoo.load(path).resolution
    options.write_bytes(text.replace("True", "true").replace("\n", "\r\n").encode("utf-8-sig"))
    assert ganzoo.load(path).resolution == side == 64
    options.write_text(text.replace("label_nc: 5", "label_nc: 9"))
    assert "10 channels, and the weights take 6" in refusal("export", f"run={path}")
    options.unlink()
    assert "Put its opt.txt beside it" in refusal("export", f"run={path}")


def test_one_cyclegan_generator_translates_one_way_only():
    both, photo = ganzoo.load(path := authors.write("cyclegan 64")), photos("in", 1, size=(256, 256)) / "000.png"
    state = torch.load(path) | {
        f"model.2.running_{own}": torch.ones(4) for own in ("mean", "var")
    }  # as torch 0.3 wrote
    torch.save(state, "horse2zebra.pth")
    ganzoo_command("predict", "run=horse2zebra.pth", "input=in", "out=there")
    with torch.no_grad():
        wanted = to_bytes(both(pixels(photo)[None] / 127.5 - 1, "b"))[0]
    torch.testing.assert_close(pixels("there/000.png"), wanted, rtol=0, atol=1)
    assert "only the generator into b" in refusal("predict", "run=horse2zebra.pth", "input=in", "to=a")
    backward = ganzoo.load(path.with_name("latest_net_G_B.pth"))
    assert torch.equal(backward.translate(wanted[None], "a"), both.translate(wanted[None], "a"))


def test_fq_gans_dictionaries_make_an_fqgan():
    model = ganzoo.load(authors.write("fqgan 64"))
    assert model.spec["name"] == "fqgan"
    assert torch.equal(model.terms.fq.quantizers["2"].codes, torch.load("published/D.pth")["blocks.2.1.embed"].T)
