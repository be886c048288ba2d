"""The `insights` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table, printable
from labeler.core.errors import LabelerError

if TYPE_CHECKING:
    from labeler.report.insights import Insights, Share
    from labeler.report.mentions import Mention

_WIDEST_NAME = 40
_CONTEXT = 35
_LABELS_ACROSS = 5
_MOST_CATEGORY_ROWS = 150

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
            help="Unlabelled posts to read. Default: 10,000, or 1,000 for the teachers.",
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
    from labeler.report.mentions import heading

    _print_shares(found)
    _print_categories(found)
    for title, mentions in found.aspects.items():
        if mentions:
            print()
            print_table((heading(title), "Posts", "Example"), map(_mention_row, mentions))
    for sentence in found.notes:
        note(sentence)


def _print_shares(found: Insights) -> None:
    reader = f", and {found.model} read {found.read:,} more" if found.read else ""
    print(f"Of {counted(found.posts, 'post')}, people labelled {found.labelled:,}{reader}.")
    if found.accuracy:
        print(found.accuracy)
    print(f"\nThe share of posts with each label{', and its 95% interval' * bool(found.blind)}:")
    rows = [
        ((_clipped(name or "All"), f"{shares[0].posts:,}", f"{shares[0].blind:,}"), shares)
        for name, shares in found.groups.items()
    ]
    _print_by_label((found.by or "", "Posts", "Blind"), rows)


def _print_categories(found: Insights) -> None:
    groups = found.by_category
    if len(found.categories) > _MOST_CATEGORY_ROWS:
        groups = {None: groups[None]}
        note("--json and `labeler report` have the categories of each group.")
    for name, categories in groups.items():
        among = f", where {printable(f'{found.by} is {_clipped(name)}')}" if name else ""
        print(f"\nThe share of posts that mention each category{among}:")
        rows = [((str(each.category), str(each)), shares) for each, shares in categories]
        _print_by_label(("Category", "Any label"), rows, with_negligible=False)


def _print_by_label(
    header: tuple[str, ...],
    rows: Sequence[tuple[tuple[str, ...], list[Share]]],
    *,
    with_negligible: bool = True,
) -> None:
    """A column for each label or, if they would not fit a terminal, a line for each."""
    labels = [each.label for each in rows[0][1]]
    if len(labels) <= _LABELS_ACROSS:
        print_table((*header, *labels), ((*opening, *shares) for opening, shares in rows))
        return
    lines: list[tuple[object, ...]] = []
    for opening, shares in rows:
        shown = [(x.label, str(x)) for x in shares if with_negligible or not x.is_negligible]
        for place, cells in enumerate(shown or [("", "")]):
            lines.append((*([""] * len(header) if place else opening), *cells))
    print_table((*header, "Label", "Share"), lines)


def _mention_row(mention: Mention) -> tuple[str, ...]:
    example = mention.examples[0]
    before = _clipped(example.before[::-1], _CONTEXT)[::-1]
    quoted = f"{before}[{_clipped(example.aspect)}]{_clipped(example.after, _CONTEXT)}"
    of = f" of {mention.of:,}" * (mention.of > mention.posts)
    return _clipped(mention.text), f"{mention.posts:,}{of}", quoted


def _clipped(text: str, most: int = _WIDEST_NAME) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
