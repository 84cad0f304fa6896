"""From a file to the square picture that a model sees."""

import warnings
from functools import lru_cache
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageOps

MAX_PIXELS = 175_000_000  # just below the size at which Pillow itself refuses
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "JPEG2000", "AVIF")


def quiet_pillow() -> None:
    """Call within `warnings.catch_warnings`. Pillow warns of odd metadata, and of sizes that MAX_PIXELS allows."""
    warnings.filterwarnings("ignore", module=r"PIL\.")


def read_image(file: IO[bytes], at_least: int | None = None) -> Image.Image:
    """An RGB image as a viewer shows it on white. A large JPEG may be decoded smaller, down to `at_least` a side."""
    image = Image.open(file, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"{image.width}×{image.height} is over the limit of {MAX_PIXELS:,} pixels")
    if at_least is not None:
        image.draft(None, (at_least, at_least))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return as_rgb(image)


def as_rgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":
        image = _eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("1", "L", "LA", "La") else "RGBA")
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    elif image.mode == "P":
        image = image.convert("RGB")
    transform = _to_srgb(profile, image.mode) if profile else None
    image = image.convert("RGB") if transform is None else transform.apply(image)
    return image if alpha is None else Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _eight_bits(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    full = 65535 if image.mode != "F" else next((top for top in (1, 255) if values.max() <= top * 1.5), 65535)
    grey = np.rint(values * (255 / full)).clip(0, 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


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


def square(image: Image.Image, resolution: int, fit: str, channels: int) -> np.ndarray:
    """uint8 (H, W, C): the centre of the image (`crop`), or all of it on white (`pad`). Resizing is bicubic."""
    size = (resolution, resolution)
    if fit == "crop":
        image = ImageOps.fit(image, size)
    else:
        scale = resolution / max(image.size)
        fitted = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
        image = Image.new("RGB", size, "white")
        image.paste(fitted, (round((resolution - fitted.width) / 2), round((resolution - fitted.height) / 2)))
    return np.asarray(image.convert("L" if channels == 1 else "RGB")).reshape(resolution, resolution, channels)
