"""The kinds of knowledge that a context can bring: the shipped templates, and the project's own."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from labeler.core.contexts import IMPORTED, Source
from labeler.core.errors import LabelerError
from labeler.core.posts import digest, one_line
from labeler.formats import read_text
from labeler.settings import Settings
from labeler.store.contexts import chosen_template, contexts_from, contexts_in_use
from labeler.templates import context_templates
from labeler.workspace import Workspace

_DEFAULT = "historical"  # the paper's best on tweets
_SUFFIX = ".txt"


@dataclass(frozen=True, slots=True)
class Template:
    name: str
    request: str
    source: Source
    """What its contexts are stored under."""


def own_template_path(workspace: Workspace, name: str) -> Path:
    return workspace.templates_folder / f"{name}{_SUFFIX}"


def template_names(workspace: Workspace) -> list[str]:
    own = sorted(path.stem for path in workspace.templates_folder.glob(f"[!.]*{_SUFFIX}"))
    return [*dict.fromkeys([*context_templates(), *own])]


def template_named(workspace: Workspace, name: str) -> Template:
    """A file of the project's takes the place of a shipped template with its name."""
    if name not in (names := template_names(workspace)):
        raise LabelerError(
            f"There is no template {name!r}. Use {', '.join(names)}, "
            f"or write it in {workspace.templates_folder}."
        )
    path = own_template_path(workspace, name)
    request = one_line(read_text(path)) if path.exists() else context_templates()[name]
    if not request:
        raise LabelerError(f"{path} is empty. Write in it what to ask about each post.")
    source = Source(workspace.settings.context.generator, f"{name} {digest(request)[:8]}")
    return Template(name, request, source)


def template_in_use(workspace: Workspace, connection: Connection) -> Template:
    chosen = chosen_template(connection)
    if chosen not in template_names(workspace):  # none yet, or its file is gone
        chosen = None
    return template_named(workspace, workspace.settings.context.template or chosen or _DEFAULT)


def shows_generated(settings: Settings) -> bool:
    """A model that is small enough to run here invents facts, so its text is only for fusion."""
    return bool(settings.context.url) or settings.context.show_local


def contexts_shown(
    workspace: Workspace, connection: Connection, ids: Iterable[str]
) -> dict[str, str]:
    """With an unreadable template there are none. Generating contexts reports that error."""
    if not shows_generated(workspace.settings):
        return contexts_from(connection, IMPORTED, ids)
    try:
        return contexts_in_use(connection, template_in_use(workspace, connection).source, ids)
    except LabelerError:
        return {}
