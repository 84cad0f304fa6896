"""The StyleGANs, R3GAN, the autoencoders, the translators, ADA and LeCam, against their papers."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    TINY,
    UNSCORED,
    dataset,
    ganzoo_command,
    loader_for,
    photos,
    pixels,
    plain_trainer,
    refusal,
    rows,
    squares,
    summary,
)
from test_layers import assert_equivalent
from test_objectives import DRAWS, make_round, reaches
from torch.nn import functional as F

import ganzoo
from ganzoo.core.batch import Batch
from ganzoo.core.draws import Draws
from ganzoo.data.augment import Augmentation
from ganzoo.data.module import ImageData
from ganzoo.layers import norm, style
from ganzoo.layers.blur import blur
from ganzoo.layers.norm import InstanceNorm, LayerInstanceNorm
from ganzoo.layers.style import GAIN, MinibatchDeviation, ModulatedLayer, Noise
from ganzoo.losses.adaptive import Ada, LeCam
from ganzoo.losses.adversarial import LOSSES
from ganzoo.losses.context import Round
from ganzoo.losses.penalties import R1, PathLength
from ganzoo.models.build import build
from ganzoo.networks.perceptual import Frozen
from ganzoo.networks.r3gan import Bottleneck
from ganzoo.networks.stylegan import growth
from ganzoo.networks.translators import ClassActivation

CPU = torch.device("cpu")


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
        generator, judges = paper("cyclegan", resolution=side).values()
        assert (count(generator.into[0]), count(judges[0])) == (expected, 2_764_737)
    assert judges[0](torch.empty(1, 3, 256, 256, device="meta")).shape == (1, 30 * 30)
    for light, expected in ((False, 278_959_808), (True, 10_589_888)):
        generator, judges = paper("ugatit", generator={"light": light}).values()
        assert count(generator.into[0]) == expected and list(map(count, judges[0].trunks)) == [53_130_176, 3_290_560]


def filtered(x, row, padding):
    kernel = torch.outer(*[torch.tensor(row, dtype=x.dtype) / sum(row)] * 2)
    return F.conv2d(x.flatten(0, 1)[:, None], kernel[None, None], padding=padding).unflatten(0, x.shape[:2])[:, :, 0]


@pytest.mark.parametrize(("row", "padding"), [([1, 2, 1], 1), ([1, 3, 3, 1], 1), ([1, 3, 3, 1], 2)])
def test_blur(row, padding):
    assert_equivalent(
        torch.nn.Identity(), lambda x: blur(x, len(row), padding), lambda x: filtered(x, row, padding), (2, 3, 6, 5)
    )


@pytest.mark.parametrize("up", [False, True])
def test_modulation_equals_a_kernel_for_each_image(up):
    whole, styles = ModulatedLayer(4, 5, 3, 8 if up else 4, up), torch.randn(2, 3, dtype=torch.float64)
    layer = whole.conv
    torch.nn.init.normal_(layer.conv.bias)

    def textbook(x):
        outputs = []
        for image, scales in zip(x.split(1), 1 + layer.affine(styles), strict=True):
            kernel = layer.conv.kernel() * scales[:, None, None]
            kernel = kernel / (kernel.square().sum((1, 2, 3), keepdim=True) + 1e-8).sqrt()
            if up:
                outputs.append(
                    4 * filtered(F.conv_transpose2d(image, kernel.transpose(0, 1), stride=2), [1, 3, 3, 1], 1)
                )
            else:
                outputs.append(F.conv2d(image, kernel, padding=1))
        biased = GAIN * (torch.cat(outputs) + layer.conv.bias[:, None, None])
        return F.leaky_relu(biased + style.NOISE_RATE * whole.noise.gain * whole.noise.fixed, 0.2)

    assert_equivalent(whole, lambda x: whole(x, styles, None), textbook, (2, 4, 4, 4))


@given(st.integers(1, 40), st.booleans(), st.booleans())
def test_the_ways_of_adding_to_narrow_maps_change_no_result(channels, one_gain, drawn):
    noise = Noise(4, 1 if one_gain else channels).double()
    torch.nn.init.normal_(noise.gain, std=10)
    shapes = (6, channels, 4, 4), (channels,), (6, channels), (6, channels)
    x, bias, gain, shift = inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]

    def outcome(slowly):
        with mock.patch.object(style, "adds_slowly", slowly), mock.patch.object(norm, "adds_slowly", slowly):
            y = norm.modulated(noise.activated(x, bias, DRAWS if drawn else None), gain, shift)
        first = torch.autograd.grad(y.square().sum(), [*inputs, noise.gain], create_graph=True)
        return y, first, torch.autograd.grad(first[0].square().sum(), [*inputs, noise.gain])

    torch.testing.assert_close(outcome(lambda _: True), outcome(lambda _: False), rtol=1e-5, atol=1e-5)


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


@given(st.integers(1, 13))
def test_minibatch_deviation_takes_any_batch(size):
    x = torch.randn(size, 3, 4, 4)
    groups = x.tensor_split(list(range(4, size - 3, 4)))
    expected = torch.cat([(own.var(0, correction=0) + 1e-8).sqrt().mean().expand(len(own)) for own in groups])
    torch.testing.assert_close(MinibatchDeviation()(x)[:, 3, 2, 1], expected)


@pytest.mark.parametrize("name", ["stylegan", "stylegan2"])
def test_styles(name):
    model = ganzoo.create(name, size="tiny", resolution=64)
    model._set_progress(1.0)
    assert model.players.generator.count == 10 and model.players.joins(8) and not model.players.joins(6)
    assert len(model.sample(4, truncation=0).unique(dim=0)) == 1
    assert torch.equal(model.sample(4, truncation=1), model.sample(4))
    mixed = model.mix(3)
    assert (mixed.diagonal().movedim(-1, 0).int() - model.sample(3)).abs().max() <= 1
    assert len(mixed.flatten(0, 1).unique(dim=0)) == 9
    styles = model.players.generator.styles(torch.randn(200, 16), None, Draws.for_rank(0, 0, 200, CPU))
    switches = (styles.diff(dim=1) != 0).any(2).sum(1)
    assert switches.max() == 1 and 70 < switches.sum() < 130  # mixing is 0.5 at this size


def test_stylegan_grows_without_jumps():
    assert [growth(step / 8, 0.5, 3) for step in range(6)] == [(1, 1), (2, 0), (2, 1), (3, 0), (3, 1), (3, 1)]
    model, latents = ganzoo.create("stylegan", size="tiny", growing=0.5), torch.randn(4, 16)
    images, results = torch.randn(4, 3, 32, 32), []
    for edge in (0.125, 0.25, 0.375, 0.5):
        for progress in (edge - 1e-6, edge + 1e-6):
            model._set_progress(progress)
            results.append((model.players.generator(latents), model.players.discriminator(images)))
        torch.testing.assert_close(*results[-2:], atol=1e-3, rtol=0)
    assert torch.equal(results[0][0], F.interpolate(results[0][0][:, :, ::4, ::4], 32))


def test_a_growing_model_is_full_size_when_its_minutes_end_and_stays_so_under_init():
    ganzoo_command("train", *UNSCORED, "model=stylegan", "model.growing=0.5", "minutes=0.03", "out=run")
    ganzoo_command("train", "init=run", "metrics=none", "steps=1", "out=tuned")
    for run in ("run", "tuned"):
        images = ganzoo.load(run).sample(2)
        assert not torch.equal(images[..., ::2], images[..., 1::2])


def test_init_from_a_model_that_had_not_grown_grows_again():
    ganzoo_command("train", *UNSCORED, "model=stylegan", "steps=1", "out=run")
    ganzoo_command("train", "init=run", "metrics=none", "steps=1", "out=tuned")
    assert ganzoo.load("tuned").spec["growing"] == 0.1


def test_path_length_of_a_linear_synthesis():
    this = make_round("stylegan2", detach=False)
    generator = this.players.generator
    matrix = torch.randn(generator.count * 16, 3 * 32 * 32)
    generator.synthesis = lambda styles, draws: (styles.flatten(1) @ matrix).view(-1, 3, 32, 32)
    directions = DRAWS.within("path").rows(0, 3).normal("direction", 3, 32, 32).flatten(1) / 32
    lengths, term = (directions @ matrix.T).norm(dim=1) / generator.count**0.5, PathLength(2.0, 4)
    torch.testing.assert_close(term.generator(this), 8 * lengths.square().mean())
    term.after_update()
    torch.testing.assert_close(term.usual, 0.01 * lengths.mean())


def test_r3gan():
    x, loss = torch.randn(2, 16, 4, 4), LOSSES["relativistic"]
    assert torch.equal(Bottleneck(16, 16, 8)(x), x)
    real, fake = torch.randn(2, 5, 1)
    torch.testing.assert_close(loss.discriminator(real + 3, fake + 3), loss.discriminator(real, fake))
    this, fading = make_round("r3gan"), R1(1.0, 1, final=0.1)
    first, fading.progress = fading.discriminator(this), 0.6
    torch.testing.assert_close(fading.discriminator(this), 0.1 * first)


def test_the_code_critic_takes_the_prior_for_real():
    model = ganzoo.create("aae", size="tiny", lr={"encoder": 0.0})
    plain_trainer(max_steps=30).fit(model, loader_for(model))
    codes = model.encode(next(iter(loader_for(model)))[0])
    assert model.players.critic(torch.randn(64, 8)).mean() > 0 > model.players.critic(codes).mean()


def test_fastgans_decoders_teach_its_discriminator_on_reals_alone():
    this, term = make_round("fastgan"), ganzoo.create("fastgan", size="tiny").terms["decoders"]
    assert this.real_scores.shape == this.fake_scores.shape == (6, 2 * 25) and len(this.hidden) == 2
    assert reaches(term.discriminator(this), this.players.discriminator.trunk)
    assert not reaches(term.discriminator(this), this.players.generator)


def test_projected_passes_gradients_through_a_network_that_stays_frozen():
    this = make_round("projected", detach=False)
    model = ganzoo.create("projected", size="small", resolution=32).train()
    this.players = replace(this.players, discriminator=model.players.discriminator)
    assert reaches(this.fake_scores.sum(), this.players.generator)
    frozen = model.players.discriminator.frozen.fetch()
    assert not frozen.training and not set(frozen.parameters()) & set(model.parameters())


@pytest.mark.parametrize(
    ("name", "add", "passes"), [("vaegan", None, 2), ("dcgan", "aided", 2), ("cyclegan", "aided", 4)]
)
def test_a_step_makes_frozen_features_once_for_each_side(name, add, passes):
    model, calls = ganzoo.create(name, size="tiny", add=add), []
    for part in model.modules():
        if isinstance(part, Frozen):
            part.register_forward_hook(lambda *_: calls.append(1))
    plain_trainer(max_steps=1).fit(model, loader_for(model))
    assert len(calls) == passes


def test_kept_views_give_the_scores_of_a_plain_pass():
    this = make_round("projected", add="diffaug")
    for pair, scores in ((this.real, this.real_scores), (this.fake, this.fake_scores)):
        torch.testing.assert_close(scores, this.players.discriminator(pair.images))
    assert not torch.equal(this.real.images, this.proposal.batch.images)
    assert not reaches(this.fake_scores.sum(), this.players.generator)


def test_vaegan_rebuilds_the_even_rows_however_the_batch_is_split():
    model, batch = ganzoo.create("vaegan", size="tiny", add="diffaug"), Batch(torch.rand(6, 3, 32, 32) * 2 - 1)
    whole, part = (model.propose(batch.rows(first, 6), DRAWS.rows(first, 6), True) for first in (0, 3))
    torch.testing.assert_close(whole.latents[3:], part.latents)
    assert (whole.latents == model.players.prior.draw(DRAWS)).all(1).tolist() == [False, True] * 3
    whole.fakes = batch.images + torch.tensor([0.0, 1.0] * 3)[:, None, None, None]
    assert model.terms["likeness"].generator(Round(whole, DRAWS, False)) == 0  # so both were augmented alike


def test_vaegan_learns_to_rebuild():
    model, images = ganzoo.create("vaegan", size="tiny"), squares(16, seed=3)[0]
    plain_trainer(max_steps=200).fit(model, loader_for(model, 64, 16))
    rebuilt = model.reconstruct(images) / 255
    assert (rebuilt - images).abs().mean() < 0.7 * (rebuilt - images.roll(1, 0)).abs().mean()


def test_ada_is_the_identity_until_the_discriminator_is_too_sure():
    ada, this, x = Ada(0.6, 0.5, 0.0), make_round(), torch.randn(6, 3, 16, 16, requires_grad=True)
    torch.testing.assert_close(ada.images(x, DRAWS), x, atol=1e-4, rtol=0)
    chances = []
    for ada.progress, score in ((0.1, 1.0), (0.2, 1.0), (0.25, -1.0), (9.0, 1.0)):
        this.real_scores = torch.full((6, 1), score)
        ada.discriminator(this)
        chances.append(ada.after_update()["ada/p"].item())
    assert chances == pytest.approx([0.2, 0.4, 0.3, 0.85])
    assert (ada.images(x, DRAWS) != x).flatten(1).any(1).all() and torch.autograd.grad(ada.images(x, DRAWS).sum(), x)[
        0
    ].any()
    grey = ada.images(torch.full((6, 3, 8, 8), 0.3), DRAWS)  # a change of hue or saturation leaves grey grey
    torch.testing.assert_close(grey, grey[:, :1].expand_as(grey))


def test_lecam_crosses_its_anchors():
    term, this = LeCam(0.3, 0.9, 0.1), make_round()
    this.real_scores, this.fake_scores = torch.full((6, 1), 2.0), torch.full((6, 1), -1.0)
    assert term.discriminator(this) == 0
    term.after_update()
    term.progress = 0.1
    assert term.discriminator(this).item() == pytest.approx(0.3 * ((2 + 0.1) ** 2 + (0.2 + 1) ** 2))


def test_instance_norm_and_its_mix_with_layer_norm():
    assert_equivalent(InstanceNorm(), InstanceNorm(), F.instance_norm, (2, 3, 4, 5))
    layer = LayerInstanceNorm(3, adaptive=False)

    def textbook(x):
        rho, gain, shift = (own[:, None, None] for own in (layer.rho, layer.gain, layer.shift))
        return gain * (rho * F.instance_norm(x) + (1 - rho) * F.layer_norm(x, x.shape[1:])) + shift

    assert_equivalent(layer, layer, textbook, (2, 3, 4, 5))


def test_class_activation_equals_its_joined_copies():
    layer = ClassActivation(4, False, 0.2)

    def textbook(x):
        copies = [x * own.weight[:, :, None, None] for own in (layer.of_mean, layer.of_max)]
        return F.leaky_relu(layer.fuse(torch.cat(copies, 1)), 0.2)

    assert_equivalent(layer, lambda x: layer(x)[0], textbook, (2, 4, 3, 3))


def test_rho_stays_in_range():
    model = ganzoo.create("ugatit", size="tiny", lr={"generator": 0.3})
    plain_trainer(max_steps=2).fit(model, loader_for(model))
    rhos = torch.cat([p for name, p in model.networks.named_parameters() if name.endswith("rho")])
    assert (rhos.min(), rhos.max()) == (0, 1)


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
    term = model.players.quantization
    assert [(len(own.codes), own.decay) for own in term.quantizers.values()] == [(size, decay) for size in codes]
    assert term.weight == weight


def test_domains_are_read_from_two_folders_or_one_and_are_never_paired():
    for index, folder in enumerate(("trainA", "TrainB", "testA", "testB")):
        photos(f"set/{folder}", 6 if index < 2 else 2, first=10 * index)
    data = dataset("domains", "data=domains", "data.root=set", "data.resolution=32")
    assert [len(own) for split in (data.train, data.val) for own in split.by_class(2)] == [6, 6, 2, 2]
    module, pairs = ImageData(data, Augmentation(), batch_size=6, paired=True), set()
    for number in range(3):
        pairs |= set(zip(*(own.sum((1, 2, 3)).tolist() for own in module.batch(number, CPU)[:2]), strict=True))
    assert len(pairs) > 12 and not {a for a, _ in pairs} & {b for _, b in pairs}
    assert "data.a=" in refusal("prepare", "data=domains", "data.root=set/trainA")
    assert "Add more" in refusal("prepare", "data=domains", "data.a=set/testA", "data.b=set/testB")


def test_translation_is_scored_each_way_and_predicts_at_the_inputs_size():
    folders = f"data.a={photos('fresh', 30)}", f"data.b={photos('spoiled', 30, first=30)}"
    ganzoo_command(
        "train", *TINY, "model=ugatit", "add=fq", "data=domains", *folders, "metrics=fast", "steps=2", "out=run"
    )
    scores = summary("run")["scores"]
    assert (
        scores["kid"] == pytest.approx((scores["kid/a_to_b"] + scores["kid/b_to_a"]) / 2)
        and "kid_untranslated" in scores
    )
    assert Path("run/samples/heat_maps.png").exists() and "fq/perplexity_1_b" in rows("run")[0]
    photos("in", 1, size=(150, 70))
    for to in ("Fresh", "b"):
        ganzoo_command("predict", "run=run", "input=in", f"to={to}", f"out=to {to}")
    assert np.array(Image.open("to b/000.png")).shape == (70, 150, 3)
    assert torch.equal(pixels("to Fresh/000.png"), ganzoo.load("run").translate(pixels("in/000.png")[None], "a")[0])
    assert not torch.equal(pixels("to b/000.png"), pixels("to Fresh/000.png"))
    assert "b (spoiled)" in refusal("predict", "run=run", "input=in", "to=rotten")


@pytest.mark.parametrize("name", ["stylegan2", "r3gan"])
def test_a_plain_discriminator_can_be_swapped_for_the_papers(name):
    plain, own = (ganzoo.create(name, size="small", discriminator={"plain": plain}) for plain in (True, False))
    assert all(layer.u is not None for layer in plain.weighted["discriminator"])
    assert all(layer.u is None for layer in own.weighted["discriminator"])
    older = own.spec | {"discriminator": {k: v for k, v in own.spec["discriminator"].items() if k != "plain"}}
    torch.testing.assert_close(build(older).state_dict(), own.state_dict())


@pytest.mark.parametrize(("name", "key", "value"), [("stylegan2", "residual", True), ("r3gan", "depth", 2)])
def test_a_setting_that_the_plain_discriminator_would_ignore_is_refused(name, key, value):
    with pytest.raises(ganzoo.UserError, match=f"{key} has no effect.*plain=false"):
        ganzoo.create(name, size="small", discriminator={key: value})
    assert "plain=false" in refusal("train", f"model={name}", "size=small", f"model.discriminator.{key}={value}")
    assert ganzoo.create(name, size="small", discriminator={key: value, "plain": False}).spec["discriminator"][key]


def test_a_large_photo_is_translated_in_bands_that_equal_the_whole(monkeypatch):
    model, photo = ganzoo.create("cyclegan", size="tiny"), torch.randint(256, (1, 3, 300, 300), dtype=torch.uint8)
    with torch.no_grad():
        change = F.interpolate(model(small := model.scaled(photo)) - small, 300, mode="bicubic", antialias=True)
    floats, signed = [], model.intake.signed
    monkeypatch.setattr("ganzoo.layers.tiles.BAND_VALUES", 9000)
    monkeypatch.setattr(model.intake, "signed", lambda images: floats.append(images.numel()) or signed(images))
    assert (model.translate(photo) - (photo + 127.5 * change).clamp(0, 255)).abs().max() < 0.51 and max(floats) <= 9000
