"""Decoding pictures, for the model and for annotators, and keeping those that come as bytes."""

import base64
import errno
import hashlib
import io
import logging
import uuid
from pathlib import Path
from urllib.parse import unquote

from PIL import Image, ImageOps

from labeler.core.posts import REMOTE_PREFIXES, digest

logger = logging.getLogger(__name__)

MAX_PICTURE_BYTES = 50_000_000
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")  # EPS would run Ghostscript
_LONGEST_NAME = 4000
_MOST_ELONGATED = 20
_MODEL_SIDE = 640  # leaves an encoder's 256 pixels on the short side of all but panoramas


def is_remote(image: str) -> bool:
    """Whether it is a link, or a file that Label Studio serves."""
    return image.lower().startswith(REMOTE_PREFIXES)


def is_inline(image: str) -> bool:
    return image.lstrip()[:5].lower() == "data:"


def short_name(image: str) -> str:
    return image if len(image) <= _LONGEST_NAME else f"inline-{digest(image)}"


def inline_picture(uri: str) -> tuple[str, bytes | None]:
    """A data URI's name in the store, and its bytes if it has any."""
    name = short_name(uri)
    try:
        content = base64.b64decode(unquote(uri.partition(",")[2]) + "==")
    except ValueError:
        return name, None
    return name, content if 0 < len(content) <= MAX_PICTURE_BYTES else None


def embedded_name(content: bytes) -> str:
    return f"embedded-{hashlib.sha256(content).hexdigest()[:32]}"


def keep_picture(folder: Path, name: str, content: bytes) -> str:
    """Write it whole or not at all, unless it is there, and return its path."""
    if not (folder / name).exists():
        folder.mkdir(exist_ok=True)
        partial = folder / f".{uuid.uuid4().hex}"
        partial.write_bytes(content)
        partial.replace(folder / name)
    return str(folder / name)


def picture_digest(path: str) -> str | None:
    """A hash of the file's content, or None if it cannot be read."""
    try:
        if Path(path).stat().st_size > MAX_PICTURE_BYTES:
            raise OSError(errno.EFBIG, f"it has over {MAX_PICTURE_BYTES:,} bytes")
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        logger.warning("Going on without the picture %s: %s", path, error.strerror)
        return None


def open_picture(path: str, longest_side: int = _MODEL_SIDE) -> Image.Image | None:
    """Decode a picture upright, in RGB on white, or return None if it cannot be read."""
    try:
        if Path(path).stat().st_size > MAX_PICTURE_BYTES:
            raise ValueError(f"it has over {MAX_PICTURE_BYTES:,} bytes")
        with Image.open(path, formats=_FORMATS) as picture:
            picture.draft(None, (2 * longest_side, 2 * longest_side))
            if picture.width * picture.height > MAX_PIXELS:  # a JPEG is decoded smaller by now
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
            upright = ImageOps.exif_transpose(picture)
            if upright.mode.startswith("I"):  # converting 16 bits would clip nearly all to white
                upright = upright.convert("I").point(lambda level: level / 256).convert("L")
            # A palette cannot be scaled smoothly, and nor can a colour that stands for clear.
            if upright.mode in ("1", "P") or "transparency" in upright.info:
                upright = upright.convert("RGBA")
            upright.thumbnail((longest_side, longest_side))
            upright = upright.convert("RGBA")
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file
        logger.warning("Going on without the picture %s: %s", path, error)
        return None
    # Image processors enlarge the short side, which for a mere line would take gigabytes.
    if min(upright.size) < (least := max(4, max(upright.size) // _MOST_ELONGATED)):
        upright = upright.resize((max(upright.width, least), max(upright.height, least)))
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def display_copy(path: str, longest_side: int) -> bytes | None:
    picture = open_picture(path, longest_side)
    return None if picture is None else as_jpeg(picture)


def as_jpeg(picture: Image.Image) -> bytes:
    """A file that every browser shows, without the original's metadata."""
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
