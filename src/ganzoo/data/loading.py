"""Caches a source's images, with the labels that a model needs."""

from dataclasses import replace

import numpy as np

from ganzoo.core import Config
from ganzoo.core.geometry import Geometry, resolution_of, times
from ganzoo.data.cache import cached
from ganzoo.data.dataset import Split
from ganzoo.data.labelled import Labelled, Maps, fitted_boxes
from ganzoo.data.readers import Needs, is_conditional
from ganzoo.data.reading import Form
from ganzoo.data.source import Source


def loaded(source: Source, data: Config, needs: Needs, also: Form | None = None) -> Split:
    """All the source's readable images, whatever their split. They are cached in the form `also` too."""
    geometry, fit, manifest = Geometry.of(data, needs), data["fit"], source.manifest
    photo, crop = geometry.photo, None if geometry.picture == geometry.photo else data["crop"]
    pyramid = data.get("pyramid") is True
    shrink = 2 if needs == "maps" and photo and max(photo) <= 128 and not pyramid else 1
    form = Form(resolution_of(photo and times(photo, shrink)), fit, data["channels"], least=crop or 0)
    images = replace(cached(source, form, also), shrink=shrink, crop=crop)
    if needs == "images" and not is_conditional(data):
        return Split(images)
    if needs == "images" and data["classes"] == "one":
        return Split(images, ["all"], np.zeros(len(images), np.int64))
    if needs in ("images", "domains"):
        places: dict[str | None, int] = {name: place for place, name in enumerate(manifest.labels)}
        classes = np.array([places.get(manifest.photos[item].class_name, -1) for item in images.items])
        return Split(images, manifest.labels, classes)
    assert isinstance(source, Labelled)
    maps = cached(Maps(source), form._replace(channels=1, kind="label maps")) if needs == "maps" else None
    boxes = source.boxes() if needs == "boxes" or pyramid or manifest.maps_from == "boxes" else {}
    labelled = maps.items if maps else list(boxes)
    whole = np.isin(images.items, labelled)
    lost = {images.names[row]: "its mask cannot be read" for row in np.flatnonzero(~whole)}
    images = replace(images.only(np.flatnonzero(whole).tolist()), broken=images.broken | lost)
    return Split(
        images,
        source.legend.names if maps else [source.legend.names[label] for label in source.legend.objects],
        maps=maps and maps.only(np.searchsorted(maps.items, images.items).tolist()),
        boxes=[fitted_boxes(boxes[i], manifest.photos[i].frame, fit, photo) for i in images.items] if boxes else None,
    )
