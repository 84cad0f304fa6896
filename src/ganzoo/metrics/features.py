"""The networks whose features images are scored in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import file_digest
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import is_zipfile

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganzoo.core import UserError, check_choice, to_signed
from ganzoo.files.paths import existing
from ganzoo.files.pickles import unpickled
from ganzoo.networks.pretrained import Standardise, fetching, fold_batch_norms, import_timm
from ganzoo.ops.convolution import use_fast_convolutions
from ganzoo.runtime.hardware import full_precision

HUB_NAMES = {
    "inception": "inception_v3.tv_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
    "clip": "vit_base_patch16_clip_224.openai",
    "fast": "resnet18.a1_in1k",
}
FID2015_FILE = "weights-inception-2015-12-05-6726825d.pth"


@dataclass
class FeatureNetwork:
    """`network` takes uint8 RGB images of any size. `protocol` is all that decides what features it gives."""

    network: nn.Module
    width: int
    classify: Callable[[Tensor], Tensor] | None  # features to logits, both on the CPU
    protocol: dict[str, str]

    def __call__(self, batches: Iterable[Tensor], device: torch.device) -> Tensor:
        """Features (N, D) on the CPU, for batches of uint8 images (B, 1 or 3, H, W)."""
        self.network.to(device)
        rows = 8 if device.type == "cpu" else 64  # on a CPU, activations that fit the cache are faster
        features = [torch.empty(0, self.width)]
        with full_precision(device):
            for batch in batches:
                features += [self.network(part.to(device).expand(-1, 3, -1, -1)).cpu() for part in batch.split(rows)]
        self.network.cpu()  # a GPU's memory is training's
        return torch.cat(features)


class _Resized(nn.Module):
    def __init__(self, network: nn.Module, side: int, standardise: Standardise) -> None:
        super().__init__()
        self.network, self.side, self.standardise = network, side, standardise

    def forward(self, images: Tensor) -> Tensor:
        x = F.interpolate(to_signed(images), self.side, mode="bilinear", antialias=max(images.shape[2:]) > self.side)
        return self.network(self.standardise(x))


def _hub_file(name: str) -> str:
    return "open_clip_model.safetensors" if name == "clip" else "model.safetensors"


def _from_hub(name: str, resolution: int, weights: Path | None) -> FeatureNetwork:
    side = {"inception": 299, "fast": 96, "clip": 224, "dinov2": 112 if resolution <= 64 else 224}[name]
    options: dict = {"img_size": side} if name == "dinov2" else {}
    options |= {"act_layer": "quick_gelu"} if name == "clip" else {}  # as it was trained
    options["pretrained_cfg_overlay"] = (
        {"hf_hub_filename": _hub_file(name)} if weights is None else {"file": str(weights)}
    )
    model = import_timm().create_model(HUB_NAMES[name], pretrained=True, **options).eval()
    head = None if name == "clip" else model.get_classifier()  # CLIP's is its projection, and not a classifier
    if name != "clip":
        model.reset_classifier(0)
    fold_batch_norms(model)
    network = _Resized(model, side, Standardise(model.pretrained_cfg))
    protocol = {"network": f"timm/{HUB_NAMES[name]}", "resize": f"antialiased bilinear to {side} px"}
    return FeatureNetwork(
        network, model.num_classes or model.num_features, head if isinstance(head, nn.Linear) else None, protocol
    )


def _fid2015(weights: Path | None) -> FeatureNetwork:
    from torchmetrics.image.fid import NoTrainInceptionV3

    with TemporaryDirectory() as folder:
        path = None if weights is None else str(Path(folder, FID2015_FILE))
        if weights is not None:  # torch-fidelity may unpickle anything, and today's torch refuses the file's format
            with weights.open("rb") as file:
                torch.save(
                    torch.load(weights, "cpu", weights_only=True) if is_zipfile(weights) else unpickled(file), str(path)
                )
        network = NoTrainInceptionV3("inception-v3-compat", ["2048"], path, antialias=False)
    fold_batch_norms(network)
    head = network.fc.weight.detach().clone()  # the published Inception Score leaves the bias out
    protocol = {"network": "torch-fidelity/inception-2015-12-05", "resize": "TensorFlow 1 bilinear to 299 px"}
    return FeatureNetwork(network, 2048, lambda features: F.linear(features, head), protocol)


def load_features(name: str, resolution: int, weights: str | None = None) -> FeatureNetwork:
    """The network that `metrics=name` means, for images of `resolution`. Nothing is ever substituted for it."""
    check_choice("metrics", name, [*HUB_NAMES, "fid2015"])
    file = None if weights is None else existing("metrics.weights", weights)
    if name == "fid2015" and find_spec("torch_fidelity") is None:
        raise UserError(f"metrics={name} needs the torch-fidelity package: pip install torch-fidelity.")
    source = (
        f"{FID2015_FILE} from the v0.2.0 release of github.com/toshas/torch-fidelity"
        if name == "fid2015"
        else f"{_hub_file(name)} from huggingface.co/timm/{HUB_NAMES[name]}"
    )
    with fetching(f"metrics={name}", f"Fetch {source} and give metrics.weights=FILE, or do without: metrics=none."):
        features = _fid2015(file) if name == "fid2015" else _from_hub(name, resolution, file)
    use_fast_convolutions(features.network.eval().requires_grad_(False))
    features.protocol = {"metrics": name, **features.protocol}
    if file is not None:
        with file.open("rb") as stream:
            features.protocol["weights_sha256"] = file_digest(stream, "sha256").hexdigest()
    return features
