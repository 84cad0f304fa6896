"""The keys below `metrics.`, which conf/family/scores.yaml explains. It imports no torch."""

from typing import Annotated

from ganzoo.core import Count, whole

SampleCount = Annotated[int, whole(2, 1_000_000)]


class MetricsSettings:
    samples: SampleCount | None
    curve_samples: SampleCount | None
    reference: SampleCount | None
    validation: Count | None
