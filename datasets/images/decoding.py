"""From a file's bytes to upright 8-bit RGB."""

from contextlib import suppress
from io import BytesIO
from typing import IO

import numpy as np
from PIL import Image, ImageOps

# Pillow knows more formats, but some match almost any bytes, and EPS is a program that it would run.
FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "JPEG2000", "AVIF")


def open_image(file: IO[bytes]) -> Image.Image:
    """Reads only the header. The content decides the format."""
    Image.init()
    return Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])


def decode(content: bytes, min_side: int) -> Image.Image:
    """A large JPEG is decoded at a fraction of its size, but with no side under `min_side`."""
    image = open_image(BytesIO(content))
    image.draft(None, (min_side, min_side))
    image.load()
    with suppress(Exception):  # Malformed EXIF is common, raises many things, and spoils no pixel.
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns most 16-bit images white."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    black = min(0, float(values.min()))
    white = max(1 if image.mode == "F" else 65535, float(values.max()))
    return Image.fromarray(np.rint((values - black) * (255 / (white - black))).astype(np.uint8))
