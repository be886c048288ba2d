"""Which model the user means by `3`, `gmp-3`, `teachers` or a folder's path."""

import re
from pathlib import Path

from labeler.core.errors import LabelerError
from labeler.models.facts import FACTS_FILE
from labeler.models.versions import required_version
from labeler.store import models
from labeler.workspace import Workspace

ModelName = int | str | Path

_VERSION = re.compile(r"(gmp-)?\d+|teachers")


def named_folder(name: ModelName | None) -> Path | None:
    """None if it names a version. An exported folder that is called `gmp-3` is that folder."""
    if name is None or isinstance(name, int):
        return None
    if isinstance(name, Path) or not _VERSION.fullmatch(name):
        return Path(name)
    return Path(name) if Path(name, FACTS_FILE).is_file() else None


def named_version(workspace: Workspace, name: ModelName | None) -> int:
    """Without a name, the one that serves."""
    if name is None:
        return required_version(workspace)
    with workspace.database.read() as connection:
        usable = [each.version for each in models.list_models(connection)]
    usable += [models.TEACHERS] * workspace.settings.teachers.enabled
    found = next((x for x in usable if str(name) in (models.model_name(x), str(x))), None)
    if found is None:
        raise LabelerError(f"There is no model {name}. `labeler models` lists them.")
    return found
