"""The losses of a segmenter whose regions may be a few pixels among thousands.

Plain cross-entropy hardly notices such a region, so each region's mean is added to it. That alone would make false
alarms cheap. So the hardest background pixels are added too, and a label's Dice term also counts what is predicted of
it in the crops that lack it.
"""

from torch import Tensor

from ganzoo.ops.constants import indices

REGION_WEIGHT, SLACK = 0.3, 20  # a region of this many pixels counts half
HARD_WEIGHT, HARD_SHARE = 0.15, 0.01


def small_region_losses(
    logs: Tensor, wanted: Tensor, overlap: Tensor, total: Tensor, background: int
) -> tuple[Tensor, Tensor]:
    """Cross-entropy and Dice, from log-chances and one-hot labels (B, K, H, W), and Dice's two sums (B, K)."""
    costs, areas = -logs * wanted, wanted.sum((2, 3))
    sums, objects = costs.sum((2, 3)), indices(logs.device, logs.shape[1]) != background
    hardest = costs[:, background].flatten(1).topk(max(1, int(HARD_SHARE * logs[0, 0].numel()))).values
    entropy = (sums / logs[0, 0].numel() + REGION_WEIGHT * objects * sums / (areas + SLACK)).sum(1).mean()
    present = (areas > 0) & objects
    elsewhere = (total * ~present).sum(0) / present.sum(0).clamp_min(1)
    dice = ((1 - 2 * overlap / (total + elsewhere + 1)) * present).sum() / present.sum().clamp_min(1)
    return entropy + HARD_WEIGHT * hardest.mean(), dice
