"""The `insights` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table
from labeler.core.errors import LabelerError

if TYPE_CHECKING:
    from labeler.report.insights import Insights
    from labeler.report.mentions import Mention

_WIDEST_NAME = 40
_CONTEXT = 35

By = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Give shares for each of its values. Dates go by month."),
]
RandomDev = Annotated[
    bool,
    typer.Option("--random-dev", help="Take the dev labels for a random sample of all posts."),
]


def insights(
    context: typer.Context,
    by: By = None,
    read: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Unlabelled posts to read. Default: 10,000, or queue.head for the teachers.",
        ),
    ] = None,
    random_dev: RandomDev = False,
    collect: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Only put N blind posts first in the queue."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each label's share of the posts, with intervals, and what is praised and criticised."""
    project = open_project(context)
    if collect is not None:
        if by or read or random_dev:
            raise LabelerError("--collect only changes the queue. Give it on its own.")
        queued = project.collect_blind(collect)
        if as_json:
            print_json({"queued": queued})
        elif queued < collect:
            note(f"Left to label blind: {counted(queued, 'dev post')}. Any such come first.")
        else:
            note(f"{counted(queued, 'blind post')} will come first in the queue.")
        return
    found = project.insights(by=by, read=read, random_dev=random_dev)
    if as_json:
        print_json(found)
        return
    _print_shares(found)
    for title, mentions in found.aspects.items():
        if mentions:
            print()
            print_table((f"Most {title}", "Posts", "Example"), map(_mention_row, mentions))
    for sentence in found.notes:
        note(sentence)


def _print_shares(found: "Insights") -> None:
    reader = f", and {found.model} read {found.read:,} more" if found.read else ""
    print(f"Of {counted(found.posts, 'post')}, people labelled {found.labelled:,}{reader}.")
    if found.accuracy:
        print(found.accuracy)
    print(f"\nThe share of posts with each label{', and its 95% interval' * bool(found.blind)}:")
    rows = (
        (_clipped(name or "All"), f"{shares[0].posts:,}", f"{shares[0].blind:,}", *shares)
        for name, shares in found.groups.items()
    )
    labels = (each.label for each in found.groups[None])
    print_table((found.by or "", "Posts", "Blind", *labels), rows)


def _mention_row(mention: "Mention") -> tuple[str, ...]:
    example = mention.examples[0]
    before = _clipped(example.before[::-1], _CONTEXT)[::-1]
    quoted = f"{before}[{_clipped(example.aspect)}]{_clipped(example.after, _CONTEXT)}"
    of = f" of {mention.of:,}" * (mention.of > mention.posts)
    return _clipped(mention.text), f"{mention.posts:,}{of}", quoted


def _clipped(text: str, most: int = _WIDEST_NAME) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
