"""The MSED data set's layout: `SPLIT/SPLIT.csv`, whose row N goes with `SPLIT/images/N.jpg`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from labeler.core.posts import Role

_COLUMNS = {"title", "caption", "sentiment", "emotion", "desire"}


def has_columns(names: Iterable[str]) -> bool:
    lower = {name.lower() for name in names}
    return lower >= _COLUMNS and "text" not in lower


def files_in(folder: Path) -> list[Path]:
    return [path for role in Role if (path := folder / role / f"{role}.csv").is_file()]


def record(cells: Mapping[str, str], path: Path, number: int) -> dict[str, str]:
    """Its caption becomes the text, as in any table that has no other."""
    split = path.stem.lower()
    placed = {"id": f"{split}-{number}", "image": f"images/{number}.jpg"}
    return placed | ({"split": split} if split in list(Role) else {}) | dict(cells)
