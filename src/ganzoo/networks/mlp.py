"""The fully connected towers of joint discriminators and encoders."""

from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.layers.weights import Linear


class Tower(nn.Module):
    """`depth` layers of one width. After the first, every two have a skip round them, as in BigBiGAN."""

    def __init__(self, inputs: int, width: int, depth: int, spectral: bool) -> None:
        super().__init__()
        self.first = Linear(inputs, width, spectral=spectral)
        self.rest = nn.ModuleList(Linear(width, width, spectral=spectral) for _ in range(depth - 1))

    def forward(self, x: Tensor) -> Tensor:
        x = skip = self.first(x)
        for index, layer in enumerate(self.rest):
            x = layer(F.leaky_relu(x, 0.2))
            if index % 2:
                x = skip = x + skip
        return F.leaky_relu(x, 0.2)
