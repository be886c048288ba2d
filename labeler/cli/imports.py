"""The `import` command, and what it tells the user."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.options import AsJson, Split, Unlabelled, open_project
from labeler.cli.output import counted, listed, note, print_json, print_table, printable
from labeler.cli.read_options import reads_posts
from labeler.core.posts import Post

if TYPE_CHECKING:
    from labeler.files.imports import ImportReport
    from labeler.files.reader import ReadOptions

_NOTED_PROBLEMS = 10


@reads_posts
def import_files(
    context: typer.Context,
    reading: "ReadOptions",
    files: Annotated[
        list[Path],
        typer.Argument(help="Tables, JSON, Parquet, Label Studio exports, XML, CoNLL or lines."),
    ],
    split: Split = None,
    unlabelled: Unlabelled = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be read, and change nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Add posts, with their labels. Importing again adds nothing twice."""
    from labeler.formats.output import post_record
    from labeler.settings import load_settings

    project = open_project(context)
    report = project.import_files(
        *files, split=split, unlabelled=unlabelled, dry_run=dry_run, **reading
    )
    if as_json:
        task = load_settings(project.folder).task
        print_json(asdict(report) | {"preview": [post_record(x, task) for x in report.preview]})
    elif dry_run:
        _print_preview(report)
    else:
        print(import_summary(report))
    note_import_gaps(report)


def _print_preview(report: "ImportReport") -> None:
    for each in report.files:
        found = ", ".join(f"{field} from {name!r}" for field, name in each.columns.items())
        print(printable(f"{each.file} is read as {each.format}: {found or 'no posts'}."))
    rows = ((x.id, x.text[:60], (x.image or "")[:30], _label(x)) for x in report.preview)
    print_table(("Post", "Text", "Picture", "Label"), rows)
    print(import_summary(report).replace("Added", "Would add", 1))


def _label(post: Post) -> str:
    if post.aspects is None:
        return "unlabelled"
    marks = (f"{post.text[x.start : x.end][:30]} ({x.sentiment or 'aspect'})" for x in post.aspects)
    return post.sentiment or ", ".join(marks) or "no aspect"


def import_summary(report: "ImportReport") -> str:
    added = counted(report.added, "post") + listed(report.added_by_role)
    summary = f"Added {added} and {counted(report.labels_added, 'label')}."
    if report.already_there:
        summary += f" Already there: {counted(report.already_there, 'post')}."
    return summary


def note_import_gaps(report: "ImportReport") -> None:
    from labeler.core.columns import USUAL, plain_name

    others = [*dict.fromkeys(name for each in report.files for name in each.other_columns)]
    if others:
        note(f"Carried through to the export, and not read: {', '.join(others)[:500]}.")
    if any(plain_name(name) in {"sentiment", *USUAL["sentiment"]} for name in others):
        note("A label column is read only beside an aspect column, or in a sentence project.")
    for problem in report.problems[:_NOTED_PROBLEMS]:
        note(problem)
    if report.labels_left_out:
        note(
            f"Left out {counted(report.labels_left_out, 'label')}, and kept the posts. --json "
            "lists the reasons. Correct them or give --labels, and import again."
        )
    if report.missing_pictures:
        note(
            f"{counted(report.missing_pictures, 'picture')} missing, starting with "
            f"{str(report.first_missing_picture)[:100]}. The posts are kept. "
            "To attach the pictures, import again with --images DIR."
        )
    if report.linked_pictures:
        note(f"{counted(report.linked_pictures, 'linked picture')} will be fetched when needed.")
    if report.roles_kept:
        note(
            f"{counted(report.roles_kept, 'post')} had another role already, and kept it. "
            "A role never changes, but no post given as dev or test is trained on."
        )
