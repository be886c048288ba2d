"""Decoding pictures, for the model and for annotators."""

import hashlib
import io
import logging
from pathlib import Path

from PIL import Image, ImageOps

logger = logging.getLogger(__name__)

_MODEL_SIDE = 640  # leaves an encoder's 256 pixels on the short side of all but panoramas


def picture_digest(path: str) -> str | None:
    """A hash of the file's content, or None if it cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        logger.warning("Going on without the picture %s: %s", path, error.strerror)
        return None


def open_picture(path: str, longest_side: int = _MODEL_SIDE) -> Image.Image | None:
    """Decode a picture upright, in RGB on white, or return None if it cannot be read."""
    try:
        with Image.open(path) as picture:
            picture.thumbnail((longest_side, longest_side))
            upright = ImageOps.exif_transpose(picture).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        logger.warning("Going on without the picture %s: %s", path, error)
        return None
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def display_copy(path: str, longest_side: int) -> bytes | None:
    picture = open_picture(path, longest_side)
    return None if picture is None else as_jpeg(picture)


def as_jpeg(picture: Image.Image) -> bytes:
    """A file that every browser shows, without the original's metadata."""
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
