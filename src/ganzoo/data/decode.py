"""From a file to the picture that a model sees."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps
from pillow_heif import register_heif_opener

from ganzoo.core.geometry import Shape, times
from ganzoo.data.depth import depth_of, eight_bits
from ganzoo.data.provenance import role_of

MAX_PIXELS = 175_000_000  # just below the size at which Pillow itself refuses
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "AVIF", "HEIF")
MOST_PAGES = 100_000
# How to turn the stored pixels of a photo whose EXIF orientation swaps its sides.
SIDEWAYS = {5: Image.Transpose.TRANSPOSE, 6: Image.Transpose.ROTATE_270, 7: Image.Transpose.TRANSVERSE}
SIDEWAYS[8] = Image.Transpose.ROTATE_90

register_heif_opener(thumbnails=False)


class Header(NamedTuple):
    frame: tuple[int, int, int]  # see `frame_of`
    depth: str | None  # see `depth_of`
    frames: int  # how many pictures the file holds
    pages: list[int]  # in a TIFF stack, those that are like the first
    role: str | None  # if ganzoo wrote it


def quiet_pillow() -> None:
    """Call within `warnings.catch_warnings`. Pillow warns of odd metadata, and of sizes that MAX_PIXELS allows."""
    warnings.filterwarnings("ignore", module=r"PIL\.")


def open_image(file: IO[bytes]) -> Image.Image:
    """Reads the header alone."""
    image = Image.open(file, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"{image.width}×{image.height} is over the limit of {MAX_PIXELS:,} pixels")
    return image


def draft_factor(image: Image.Image, at_least: int) -> int:
    """By how much `upright` shrinks an image that has only been opened."""
    most = min(image.size) // at_least if image.format in ("JPEG", "MPO") else 1
    return next((factor for factor in (8, 4, 2) if factor <= most), 1)


def upright(image: Image.Image, at_least: int | None = None) -> Image.Image:
    """Decoded and turned, in its own mode. A large JPEG may be decoded smaller, down to `at_least` a side."""
    if at_least is not None:
        image.draft(None, (at_least, at_least))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image


def frame_of(image: Image.Image) -> tuple[int, int, int]:
    """The upright width and height of an image that has only been opened, and its EXIF orientation."""
    if image.format == "PNG" and "exif" not in image.info:  # Pillow would decode it all to look further
        return *image.size, 1
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    sideways = orientation in (5, 6, 7, 8) and image.format != "TIFF"  # Pillow gives a TIFF's size as it is shown
    width, height = image.size[::-1] if sideways else image.size
    return width, height, orientation


def header_of(image: Image.Image) -> Header:
    """For an image that has only been opened. A phone's further frames are previews, and do not count."""
    frames = 1 if image.format in ("MPO", "HEIF") else getattr(image, "n_frames", 1)
    header = Header(frame_of(image), depth_of(image), frames, [], role_of(image))
    first, pages = (image.size, image.mode), []
    if image.format == "TIFF" and frames > MOST_PAGES:
        raise ValueError(f"its {frames:,} pages are over the limit of {MOST_PAGES:,}")
    for page in range(frames if image.format == "TIFF" and frames > 1 else 0):
        image.seek(page)
        pages += [page] * ((image.size, image.mode) == first)
    return header._replace(pages=pages if len(pages) > 1 else [])


def as_rgb(image: Image.Image, span: Sequence[float] | None = None) -> Image.Image:
    """`span` is the range of values that a deep grey image's set has."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":
        grey = eight_bits(values := np.asarray(image), span)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    elif image.mode == "P":
        image = image.convert("RGB")
    transform = _to_srgb(profile, image.mode) if profile else None
    if transform is not None:
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is broken or is for another colour space, which viewers ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB"):
            return None
        # NOCACHE lets threads share the transform.
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None


def fitted(image: Image.Image, shape: Shape, fit: str, fill: int | str, resample: Image.Resampling) -> Image.Image:
    """The centre of the image (`crop`), all of it on `fill` (`pad`), or all of it pulled out (`stretch`)."""
    height, width = shape
    if fit == "crop":
        return ImageOps.fit(image, (width, height), resample)
    if fit == "stretch":
        return image.resize((width, height), resample)
    small = image.resize(times(image.size, min(width / image.width, height / image.height)), resample)
    image = Image.new(image.mode, (width, height), fill)
    image.paste(small, (round((width - small.width) / 2), round((height - small.height) / 2)))
    return image


def fitted_photo(image: Image.Image, shape: Shape, fit: str, channels: int) -> np.ndarray:
    """uint8 (H, W, C). Resizing is bicubic, and padding is white."""
    image = fitted(image, shape, fit, "white", Image.Resampling.BICUBIC)
    mode = "L" if channels == 1 else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode)).reshape(*shape, channels)
