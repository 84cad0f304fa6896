"""The DCGAN of pytorch/examples, and the fully connected MNIST GAN of yunjey/pytorch-tutorial."""

from ganzoo.published.files import Files
from ganzoo.published.weights import Converted, Mismatch, Weights, below, cells_first

_CONVS = r"(main\.\d+)\.weight"
_MNIST_SHAPES = [(256, 64), (256, 256), (784, 256)]


def _convs_and_norms(weights: Weights) -> tuple[list[str], list[str]]:
    norms = weights.matching(r"(main\.\d+)\.running_mean")
    return [name for name in weights.matching(_CONVS) if name not in norms], norms


def dcgan_generator(files: Files) -> Converted:
    weights = files.network
    (first, *convs), norms = _convs_and_norms(weights)
    kernel = weights[f"{first}.weight"]  # a transposed convolution of one pixel, which is a linear layer
    state = {"first.weight": cells_first(kernel.flatten(1).T)}
    for index, (norm, conv) in enumerate(zip(norms, convs, strict=True)):
        state |= below(
            f"stages.{index}", below("norm.norm", weights.batch_norm(norm)) | below("conv", weights.layer(conv))
        )
    width, channels = weights[f"{convs[-1]}.weight"].shape[:2]
    widths = {"width": width, "max_width": kernel.shape[1]}
    settings = {"latent": {"size": len(kernel)}, "generator": widths, "discriminator": widths}
    return Converted(settings, below("networks.generator", state), "dcgan", 4 << len(convs), channels)


def dcgan_discriminator(model: Converted, weights: Weights) -> Converted:
    (*convs, last), norms = _convs_and_norms(weights)
    state = {"score.linear.weight": cells_first(weights[f"{last}.weight"].flatten(1), 1)}
    for index, conv in enumerate(convs):
        state |= below(f"trunk.blocks.{index}.0", weights.layer(conv))
        state |= below(f"trunk.blocks.{index}.1", weights.batch_norm(norms[index - 1])) if index else {}
    widths = {"width": len(weights[f"{convs[0]}.weight"]), "max_width": len(weights[f"{convs[-1]}.weight"])}
    return Converted({"discriminator": widths}, below("networks.discriminator", state))


def mnist_generator(files: Files) -> Converted:
    """Such a file does not say what its activations are, so only that tutorial's own shapes are taken."""
    first, second, head = layers = [files.network.layer(name) for name in "024"]
    if [tuple(layer["weight"].shape) for layer in layers] != _MNIST_SHAPES:
        raise Mismatch("its layers are not of 64, 256, 256 and 784 units")
    doubled = {name: 2 * tensor for name, tensor in head.items()}  # ours ends in tanh(x/2), and theirs in tanh(x)
    state = below("hidden.0", first) | below("hidden.1", second) | below("head", doubled)
    settings = {"latent": {"size": 64, "kind": "normal"}, "generator": {"depth": 2}}
    settings["discriminator"] = {"depth": 2, "slope": 0.2}
    return Converted(settings, below("networks.generator", state), "gan", 28, 1)


def mnist_discriminator(model: Converted, weights: Weights) -> Converted:
    state = below("trunk.blocks.0.1", weights.layer("0")) | below("trunk.blocks.1.1", weights.layer("2"))
    return Converted({}, below("networks.discriminator", state | below("score.linear", weights.layer("4"))))
