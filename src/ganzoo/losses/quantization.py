"""Feature quantisation as a loss term on any discriminator whose trunk can be tapped (Zhao et al. 2020, FQ-GAN)."""

from typing import Annotated, Any, Literal

import torch
from torch import Tensor, nn

from ganzoo.core import Decay, NotNegative, UserError, Width, list_of, whole
from ganzoo.layers.quantizer import Quantizer
from ganzoo.losses.context import LossContext
from ganzoo.losses.term import LossTerm, Requires
from ganzoo.networks.generators import ConvGenerator
from ganzoo.networks.trunks import Tap

Blocks = Annotated[list[int], list_of(Annotated[int, whole(-99)], "a list of block numbers, such as [1,2]")]


class FeatureQuantization(LossTerm):
    """A dictionary after each of the discriminator's blocks in `layers`, with 0 the first and -1 the last.

    In mode `loss`, as in the authors' code, features are only pulled toward their codes. In mode `quantize`, as in
    their paper, the next block gets the codes.
    """

    requires = Requires.SEPARATE_EXTRAS  # the dictionaries learn from the reals and the fakes alone

    def __init__(
        self,
        tap_channels: list[int] | None,
        *,
        layers: Blocks,
        codes: Annotated[int | list[int], list_of(Width, "a number of codes, or one for each layer", or_one=True)],
        decay: Decay,
        weight: NotNegative,
        mode: Literal["loss", "quantize"],
    ) -> None:
        super().__init__(weight)
        if tap_channels is None:
            raise UserError("fq needs a discriminator that has `tap_channels` and takes a `tap`. Add them, or drop=fq.")
        blocks = len(tap_channels)
        if not layers or any(not -blocks <= layer < blocks for layer in layers):
            raise UserError(f"model.fq.layers={layers} does not fit: this discriminator has blocks 0 to {blocks - 1}.")
        self.pass_on = mode == "quantize"
        counts = codes if isinstance(codes, list) else [codes] * len(layers)
        if len(counts) != len(layers):
            raise UserError(f"model.fq.codes={codes} does not fit. Give one number, or one for each of {layers}.")
        chosen = sorted({layer % blocks: count for layer, count in zip(layers, counts, strict=True)}.items())
        self.quantizers = nn.ModuleDict({str(i): Quantizer(tap_channels[i], count, decay) for i, count in chosen})

    def tap(self, commitments: list[Tensor] | None, batches: int) -> Tap:
        """For one pass over `batches` joined batches. Given `commitments`, it learns, and adds its losses to them."""

        def quantize(index: int, features: Tensor) -> Tensor:
            if str(index) not in self.quantizers or (commitments is None and not self.pass_on):
                return features
            quantized, commitment = self.quantizers[str(index)](features, learn=commitments is not None)
            if commitments is not None:
                commitments.append(batches * commitment)
            return quantized if self.pass_on else features

        return quantize

    def discriminator_arguments(self, ctx: LossContext, inputs: int, adversarial: bool) -> dict[str, Any]:
        return {"tap": self.tap(ctx.collected[self] if adversarial else None, inputs)}

    def discriminator(self, ctx: LossContext) -> Tensor | None:
        """The adversarial term comes first, so its passes have been made. A growing D may not use the blocks yet."""
        return torch.stack(ctx.collected[self]).sum() if ctx.collected[self] else None

    generator = discriminator

    def after_update(self) -> dict[str, Tensor]:
        quantizers = ((name, layer) for name, layer in self.quantizers.items() if isinstance(layer, Quantizer))
        return {f"fq/perplexity_{name}": quantizer.update() for name, quantizer in quantizers}


class GeneratorQuantization(LossTerm):
    """The same loss, without passing codes on, after some of the generator's `stages`. It is not in the paper."""

    requires = Requires.GENERATOR_FEATURES

    def __init__(
        self, generator: nn.Module, *, layers: Blocks, codes: Width, decay: Decay, weight: NotNegative
    ) -> None:
        super().__init__(weight)
        if not isinstance(generator, ConvGenerator):
            raise UserError("gfq needs a generator of kind conv, such as dcgan's, sagan's or biggan's. Use drop=gfq.")
        options = {"codes": codes, "decay": decay, "weight": weight, "mode": "loss"}
        self.inner = FeatureQuantization(generator.tap_channels, layers=layers, **options)  # type: ignore[arg-type]

    def generator(self, ctx: LossContext) -> Tensor:
        commitments: list[Tensor] = []
        tap = self.inner.tap(commitments, 1)
        for index, features in enumerate(ctx.generated.features or []):
            tap(index, features)
        return torch.stack(commitments).sum()

    def after_update(self) -> dict[str, Tensor]:
        return {f"g{key}": value for key, value in self.inner.after_update().items()}
