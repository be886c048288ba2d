"""The files of a data set's folder, and the roles that their names give."""

import re
from pathlib import Path

from labeler.core.errors import LabelerError
from labeler.core.posts import Role
from labeler.core.records import role_named
from labeler.formats import msed
from labeler.formats.source import STDIN

_SHARD = re.compile(r"-\d{5}-of-\d{5}")  # as in test-00000-of-00001.parquet
_TABLE = re.compile(r"\.(jsonl?|[ct]sv)(\.gz)?$", re.IGNORECASE)


def files_of(path: Path) -> list[tuple[Path, Role | None]]:
    """A folder stands for its tables, if it is MSED or a Hugging Face data set."""
    if path == STDIN:
        return [(path, None)]
    if not path.is_dir():
        is_in_data_set = path.parent.name == "data" and path.suffix == ".parquet"
        if not (is_in_data_set or _SHARD.search(path.name)):
            return [(path, None)]
        siblings = _with_roles([*path.parent.glob(f"*{path.suffix}")], path.parent)
        return [(path, siblings.get(path))]
    if files := msed.files_in(path):
        return [(file, None) for file in files]
    near = [x for pattern in ("*", "*/*", "*/*/*") for x in sorted(path.glob(pattern))]
    near = [x for x in near if not any(part.startswith(".") for part in x.relative_to(path).parts)]
    files = [x for x in near if x.suffix == ".parquet" and x.is_file()]
    files = [x for x in files if x.is_relative_to(path / "data")] or files
    tables = (x for x in near if x.parent in (path, path / "data") and _TABLE.search(x.name))
    files = files or [x for x in tables if _role_of(x, path)]
    if not files:
        raise LabelerError(
            f"{path} is a folder with no Parquet files, and none named like train.jsonl. "
            "Name the files in it."
        )
    return [*_with_roles(files, path).items()]


def _with_roles(files: list[Path], folder: Path) -> dict[Path, Role | None]:
    """Hugging Face calls a data set that was never split `train`. It still needs dev posts."""
    roles = {file: _role_of(file, folder) for file in files}
    return roles if {Role.DEV, Role.TEST} & {*roles.values()} else dict.fromkeys(files)


def _role_of(file: Path, folder: Path) -> Role | None:
    """From test-00000.parquet, reviews_test.csv or test/0000.parquet."""
    parts = reversed(file.relative_to(folder).parts)
    words = (word for part in parts for word in re.findall("[a-z]+", part.lower()))
    return next(filter(None, map(role_named, words)), None)
