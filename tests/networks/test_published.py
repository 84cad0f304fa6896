"""Networks against their published layouts."""

from copy import deepcopy

import pytest
import timm
import torch
import torchvision

import ganzoo
from ganzoo.layers import norm
from ganzoo.networks.perceptual import Frozen


def count(network):
    return sum(p.numel() for p in network.parameters())


def paper(name, **settings):
    with torch.device("meta"):
        return ganzoo.create(name, size="paper", **settings).networks


@pytest.mark.parametrize(
    ("settings", "counts"),
    [({"resolution": 32, "classes": 10}, [20_781_952, 21_280_512]), ({"resolution": 64}, [22_429_824, 22_381_440])],
)
def test_r3gans_parameter_counts(settings, counts):
    assert list(map(count, paper("r3gan", **settings).values())) == counts


def test_the_translators_parameter_counts():
    for side, expected in ((128, 7_837_699), (256, 11_378_179)):
        generator, discriminators = paper("cyclegan", resolution=side).values()
        assert (count(generator.into[0]), count(discriminators[0])) == (expected, 2_764_737)
    assert discriminators[0](torch.empty(1, 3, 256, 256, device="meta")).shape == (1, 30 * 30)
    for light, expected in ((False, 278_959_808), (True, 10_589_888)):
        generator, discriminators = paper("ugatit", generator={"light": light}).values()
        assert count(generator.into[0]) == expected and list(map(count, discriminators[0].trunks)) == [
            53_130_176,
            3_290_560,
        ]


def test_the_frozen_networks_of_the_larger_sizes_give_their_published_layers(monkeypatch):
    """With weights and statistics drawn at random, in place of a download."""
    vgg = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"])
    vgg.features, vgg.pretrained_cfg = tuple(vgg), timm.get_pretrained_cfg("vgg19.tv_in1k").to_dict()
    lite = timm.create_model("tf_efficientnet_lite0", features_only=True).eval()
    for layer in norm.batch_norms(lite):
        for values in (layer.running_mean, layer.running_var, layer.weight.data, layer.bias.data):
            values.uniform_(0.5, 1.5)
    monkeypatch.setattr(timm, "create_model", lambda name, **_: vgg if "vgg" in name else deepcopy(lite))
    images = torch.rand(2, 3, 32, 32)
    standard = torchvision.transforms.Normalize(vgg.pretrained_cfg["mean"], vgg.pretrained_cfg["std"])(images)
    first_relus = [torch.nn.Sequential(*vgg.features[: end + 1])(standard) for end in (1, 6, 11, 20, 29)]
    for name, expected in {"vgg19.tv_in1k": first_relus, "tf_efficientnet_lite0.in1k": lite(2 * images - 1)}.items():
        torch.testing.assert_close(Frozen("key", name, 5, None)(2 * images - 1), expected, rtol=1e-3, atol=1e-3)


def test_a_short_resnet_is_the_first_block_of_each_stage_at_about_the_whole_ones_scale():
    images = torch.nn.functional.interpolate(torch.rand(4, 3, 16, 16), 64, mode="bilinear")
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    standard = torchvision.transforms.Normalize(resnet.pretrained_cfg["mean"], resnet.pretrained_cfg["std"])(images)
    x = resnet.maxpool(resnet.bn1(resnet.conv1(standard)).relu())
    short, whole, uncut = (
        Frozen("key", "resnet18.a1_in1k", 4, None, stage_blocks=n)(2 * images - 1) for n in (1, None, 3)
    )
    torch.testing.assert_close(whole, uncut)
    for stage, own, usual in zip((resnet.layer1, resnet.layer2, resnet.layer3), short[1:], whole[1:], strict=True):
        x = stage[0](x)
        torch.testing.assert_close(own / own.norm(), x / x.norm(), rtol=1e-3, atol=1e-5)
        assert 0.7 < own.std() / usual.std() < 1.4


@pytest.mark.parametrize(
    ("name", "resolution", "codes", "decay", "weight"),
    [
        ("biggan", 32, [1024] * 4, 0.8, 1.0),
        ("stylegan", 128, [128] * 2, 0.8, 0.25),
        ("stylegan2", 128, [128] * 2, 0.8, 0.25),
        ("ugatit", 256, [64, 128, 128], 0.85, 2.0),
    ],
)
def test_fq_has_each_hosts_published_settings(name, resolution, codes, decay, weight):
    with torch.device("meta"):
        model = ganzoo.create(name, size="paper", resolution=resolution, add="fq", init="normal")
    term = model.terms.fq if name != "ugatit" else model.terms["a"].fq
    assert [(len(own.codes), own.decay) for own in term.quantizers.values()] == [(size, decay) for size in codes]
    assert term.weight == weight
