"""torchvision's ssd300_vgg16."""

import torch
from torchvision.models.detection import SSD300_VGG16_Weights

from ganzoo.published.files import Files
from ganzoo.published.weights import Converted, below, place_of

MEAN, STD = (0.48235, 0.45882, 0.40784), 1 / 255  # of pixels in [0, 1]


def _class_names(count: int) -> list[str]:
    """Theirs count from 1, after the background. COCO's numbers have gaps, which keep their numbers as names."""
    coco = SSD300_VGG16_Weights.COCO_V1.meta["categories"]
    known = coco if count + 1 == len(coco) else ["N/A"] * (count + 1)
    return [str(label) if name == "N/A" else name for label, name in enumerate(known)][1:]


def detector(files: Files) -> Converted:
    weights = files.network
    backbone = {"scale": weights["backbone.scale_weight"][:, None, None]}
    backbone["standardise.mean"] = 2 * torch.tensor(MEAN).view(3, 1, 1) - 1
    backbone["standardise.std"] = torch.full((3, 1, 1), 2 * STD)
    for name in weights.matching(r"(backbone\.(?:features|extra)[.\d]+)\.weight"):
        places = place_of(name)
        stage, place = (0, places[0]) if "features" in name else (places[0] + 1, sum(places[1:]))
        backbone |= below(f"stages.{stage}.{place}", weights.layer(name))
    state = below("backbone", backbone)
    for index in range(6):
        offsets, scores = (
            weights.layer(f"head.{own}_head.module_list.{index}") for own in ("regression", "classification")
        )
        boxes = len(offsets["bias"]) // 4
        for name in offsets:  # ours is one convolution, with each box's offsets before its scores
            parts = [own[name].unflatten(0, (boxes, -1)) for own in (offsets, scores)]
            state[f"heads.{index}.{name}"] = torch.cat(parts, 1).flatten(0, 1)
    names = _class_names(len(scores["bias"]) // boxes - 1)
    return Converted({"boxes": "torchvision"}, below("networks.network", state), "ssd", 300, 3, names)
