"""The `imports`, `remove` and `problems` commands."""

import sys
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table, printable
from labeler.core.errors import LabelerError

if TYPE_CHECKING:
    from labeler.files.removal import Removed

_SHOWN = 10

imports = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


@imports.callback()
def list_imports(context: typer.Context, as_json: AsJson = False) -> None:
    """List the imports, or take one back."""
    if context.invoked_subcommand:
        return
    records = open_project(context).imports()
    if as_json:
        print_json(records)
        return
    rows = (
        (
            each.number,
            f"{each.created_at.astimezone():%Y-%m-%d %H:%M}",
            f"{sum(each.outcomes.values()):,}",
            *(
                ("undone", "")
                if each.is_undone
                else (f"{each.outcomes['added']:,}", f"{each.labels:,}")
            ),
            ", ".join(each.files),
        )
        for each in records
    )
    print_table(("Import", "When", "Rows", "New posts", "New labels", "Files"), rows)


@imports.command()
def undo(
    context: typer.Context,
    number: Annotated[int, typer.Argument(help="As `labeler imports` lists it.")],
    force: Annotated[
        bool, typer.Option("--force", help="Also drop the labels that its posts have had since.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Take back the posts, labels and changes of one import."""
    undone = open_project(context).undo_import(number, force=force)
    if as_json:
        print_json(undone)
    else:
        dropped = f"{counted(undone.posts, 'post')} and {counted(undone.labels, 'label')}"
        print(f"Undid import {number}, and dropped {dropped}.")
    if undone.models:
        note(f"Trained on those labels: {', '.join(undone.models)}. Run `labeler retrain`.")
    _note_tasks(undone.tasks_left)


def remove(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As the export gives them.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase posts for good, with their labels, pictures and contexts."""
    project = open_project(context)
    if not yes and (found := project.posts(ids)):
        if not sys.stdin.isatty():
            raise LabelerError("`remove` cannot be undone. Give --yes to confirm it.")
        for post in found[:_SHOWN]:
            note(f"{post.id}: {post.text[:80]}")
        typer.confirm(f"Erase {counted(len(found), 'post')} for good?", abort=True, err=True)
    removed = project.remove(*ids)
    if as_json:
        print_json(removed)
    else:
        _print_removed(removed)
    _note_tasks(removed.tasks_left)


def _print_removed(removed: Removed) -> None:
    print(f"Erased {counted(len(removed.posts), 'post')}.")
    for holders, names in (
        ("Other posts have the same text, and stay", removed.copies),
        ("These models may have learnt it, so retrain and delete their folders", removed.models),
        ("These backups still hold it", removed.backups),
        ("Your own picture files stay", removed.pictures),
    ):
        if names:
            print(printable(f"{holders}: {', '.join(names)}"))
    print("Not erased: the files that you imported, and your own exports, reports and backups.")


def _note_tasks(left: int) -> None:
    if left:
        note(f"{counted(left, 'task')} still in Label Studio will be deleted by the next sync.")


def problems(context: typer.Context, as_json: AsJson = False) -> None:
    """List the posts, rows and annotations that are set aside, with causes and remedies."""
    found = open_project(context).problems()
    if as_json:
        print_json(found)
        return
    for (kind, remedy), group in groupby(found, lambda each: (each.kind, each.remedy)):
        print(printable(f"{kind.replace('_', ' ').capitalize()}. {remedy}"))
        for each in group:
            print(printable(f"  {each.place or f'Post {each.post_id}'}: {each.cause}"))
    if not found:
        print("Nothing is set aside.")
