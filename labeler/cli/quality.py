"""Commands about how good the labels are."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.insights import By, RandomDev
from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table
from labeler.templates import figure

if TYPE_CHECKING:
    from labeler.quality.agreement import Agreement


def review(
    context: typer.Context,
    size: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many likely errors to send back.")
    ] = 50,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and send none.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send disagreements and likely label errors back to Label Studio for a second look."""
    project = open_project(context)
    findings = project.review(size=size, dry_run=dry_run)
    pairs = list(zip(findings, project.posts(each.post_id for each in findings), strict=True))
    if as_json:
        print_json(
            [
                {"id": post.id, "text": post.text, "kind": x.kind}
                | {"reason": x.reason, "probability": x.probability}
                for x, post in pairs
            ]
        )
    elif pairs:
        rows = ((post.id, x.kind, post.text[:60], x.reason.partition(": ")[2]) for x, post in pairs)
        print_table(("Post", "Kind", "Text", "Why"), rows)
    if not findings:
        note("Nothing new needs a second look.")
    elif not dry_run:
        note(f"{counted(len(findings), 'post')} will come first in Label Studio's queue.")


def annotators(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each annotator's pace and agreement, and how often they take a suggestion."""
    quality, blind = open_project(context).annotators()
    if as_json:
        print_json(
            {"agreement": quality.agreement, "annotators": quality.annotators, "blind": blind}
        )
        return
    if not quality.annotators:
        note("No label has a named annotator yet.")
        return

    def agreed(found: Agreement) -> tuple[object, ...]:
        of_categories = [figure(found.category_f1)] * bool(by_category)
        return found.posts, figure(found.span_f1), figure(found.sentiment, 0, "%"), *of_categories

    by_category = quality.agreement.by_category
    rows = [
        (
            x.name,
            x.labels,
            figure(x.median_seconds),
            f"{x.accepted} of {x.suggested}",
            *agreed(x.agreement),
        )
        for x in quality.annotators
    ]
    header = ("Annotator", "Labels", "Seconds", "Left unchanged", "Shared", "Span F1", "Sentiment")
    overall = ("All", "", "", "", *agreed(quality.agreement))
    print_table((*header, *["Category F1"] * bool(by_category)), [*rows, overall])
    if (alpha := quality.agreement.sentiment_alpha) is not None:
        print(f"Krippendorff's α for sentiments is {alpha:.2f}.")
    if blind:
        posts = counted(blind.scores.posts, "blind post")
        print(f"{blind.model} is wholly right on {blind.wholly_right:,} of {posts}.")
    if by_category:
        print()
        print_table(
            ("Category", "Pairs", "F1", "Sentiment"),
            (
                (y, x.pairs, figure(x.f1), figure(x.sentiment, 0, "%"))
                for y, x in by_category.items()
            ),
        )


def report(
    context: typer.Context,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: report.html in the project."),
    ] = None,
    by: By = None,
    random_dev: RandomDev = False,
    as_json: AsJson = False,
) -> None:
    """Write the insights, progress, scores and agreement as one HTML file."""
    project = open_project(context)
    path = output or project.folder / "report.html"
    found = project.report(path, by=by, random_dev=random_dev)
    if as_json:
        task = {"task": found.task.kind, "scheme": asdict(found.task.scheme)}
        print_json({"path": str(path)} | asdict(found) | task)
    else:
        print(path)
