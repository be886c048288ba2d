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
_OUTCOMES = {
    "added": "new",
    "already_there": "already there",
    "joined": "joined to another row of their post",
    "no_text": "with no text",
    "bad": "bad and skipped",
}
_OUTVOTED = "Kept only in the history, as a ruling or a majority says otherwise: {}."
_OUTDATED = "Passed over {} that had been replaced since. --overrule would put them back."
_ROLES_KEPT = (
    "{} had another role already, and kept it. To change it, undo the import that gave it."
)
_HELD_BACK = "{} cannot be trained on, as the same text or a near-duplicate is dev or test."


@reads_posts
def import_files(
    context: typer.Context,
    reading: ReadOptions,
    files: Annotated[
        list[Path],
        typer.Argument(help="Tables, JSON, Parquet, Label Studio exports, XML, CoNLL or lines."),
    ],
    split: Split = None,
    unlabelled: Unlabelled = False,
    as_suggestions: Annotated[
        bool,
        typer.Option(
            "--as-suggestions",
            help="Take the files' labels as another model's suggestions, never as labels.",
        ),
    ] = False,
    overrule: Annotated[
        bool, typer.Option("--overrule", help="Put back labels that the posts have had before.")
    ] = False,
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
        *files,
        split=split,
        unlabelled=unlabelled,
        as_suggestions=as_suggestions,
        overrule=overrule,
        dry_run=dry_run,
        **reading,
    )
    if as_json:
        task = load_settings(project.folder).labelling
        print_json(asdict(report) | {"preview": [post_record(x, task) for x in report.preview]})
    elif dry_run:
        _print_preview(report)
    else:
        print(import_summary(report))
    note_import_gaps(report)


def _print_preview(report: ImportReport) -> None:
    for each in report.files:
        found = ", ".join(f"{field} from {name!r}" for field, name in each.columns.items())
        print(printable(f"{each.file} is read as {each.format}: {found or 'no posts'}."))
    rows = ((x.id, x.text[:60], (x.image or "")[:30], _label(x)) for x in report.preview)
    print_table(("Post", "Text", "Picture", "Label"), rows)
    print(import_summary(report).replace("Added", "Would add", 1))


def _label(post: Post) -> str:
    from labeler.report.problems import described

    if post.aspects is None:
        return "unlabelled"
    return described(post, post.aspects)


def import_summary(report: ImportReport) -> str:
    added = counted(report.added, "post") + listed(report.added_by_role)
    brought = counted(report.labels_added, "label")
    if report.suggestions_added:
        brought = counted(report.suggestions_added, "suggestion")
    sentences = [f"Added {added} and {brought}."]
    if report.rows != report.added:
        counts = (f"{n:,} {_OUTCOMES[name]}" for name, n in report.outcomes.items() if n)
        sentences.append(f"Of {counted(report.rows, 'row')}: {', '.join(counts)}.")
    if report.labels_replaced:
        sentences.append(f"Replaced the label of {counted(report.labels_replaced, 'post')}.")
    if report.labels_disputed:
        disputed = counted(report.labels_disputed, "post")
        sentences.append(f"Now disputed, as labels disagree: {disputed}.")
    return " ".join(sentences)


def note_import_gaps(report: ImportReport) -> None:
    from labeler.core.columns import USUAL, plain_name

    others = [*dict.fromkeys(name for each in report.files for name in each.other_columns)]
    if others:
        note(f"Carried through to the export, and not read: {', '.join(others)[:500]}.")
    if any(plain_name(name) in {"sentiment", *USUAL["sentiment"]} for name in others):
        note(
            "A label column is read only beside an aspect column, or in a sentence project. "
            "If that has categories, it needs a category column."
        )
    for problem in report.problems[:_NOTED_PROBLEMS]:
        note(problem)
    if report.labels_left_out:
        note(
            f"Left out {counted(report.labels_left_out, 'label')}, and kept the posts. --json "
            "lists the reasons. Correct them or give --labels, and import again."
        )
    if report.offer:
        note(report.offer)
    if report.missing_pictures:
        note(
            f"{counted(report.missing_pictures, 'picture')} missing, starting with "
            f"{str(report.first_missing_picture)[:100]}. The posts are kept. "
            "To attach the pictures, import again with --images DIR."
        )
    if report.linked_pictures:
        note(f"{counted(report.linked_pictures, 'linked picture')} will be fetched when needed.")
    for count, noun, message in (
        (report.labels_outvoted, "label", _OUTVOTED),
        (report.labels_outdated, "label", _OUTDATED),
        (report.roles_kept, "post", _ROLES_KEPT),
        (report.held_back, "train post", _HELD_BACK),
    ):
        if count:
            note(message.format(counted(count, noun)))
    skipped = report.outcomes.keys() & {"bad", "no_text"}
    if skipped or report.labels_disputed or report.labels_outvoted or report.held_back:
        note("`labeler problems` lists what was set aside.")
