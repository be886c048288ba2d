"""The MSED data set's layout: `SPLIT/SPLIT.csv`, whose row N goes with `SPLIT/images/N.jpg`."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from labeler.posts import Role

_COLUMNS = {"title", "caption", "sentiment", "emotion", "desire"}


def has_columns(names: Collection[str]) -> bool:
    return _COLUMNS.issubset(names)


def files_in(folder: Path) -> list[Path]:
    return [path for role in Role if (path := folder / role / f"{role}.csv").is_file()]


def record(cells: Mapping[str, Any], path: Path, number: int) -> dict[str, Any]:
    """MSED's caption is the post's text, and says more than a picture's caption would."""
    split = path.stem.lower()
    return {name: value for name, value in cells.items() if name != "caption"} | {
        "id": f"{split}-{number}",
        "text": cells["caption"],
        "image": f"images/{number}.jpg",
        "split": split if split in list(Role) else None,
    }
