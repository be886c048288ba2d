"""The command that compares labelling strategies."""

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table
from labeler.cli.read_options import reads_posts
from labeler.core.errors import LabelerError

if TYPE_CHECKING:
    from labeler.files.reader import ReadOptions
    from labeler.simulation.effort import Effort
    from labeler.simulation.strategies import Simulation


@reads_posts
def simulate(
    context: typer.Context,
    reading: ReadOptions,
    file: Annotated[Path, typer.Argument(help="A labelled file, which plays the annotator.")],
    quota: Annotated[
        str | None, typer.Argument(help="As for `sample`. Default: the file's proportions.")
    ] = None,
    per_combo: Annotated[
        bool, typer.Option("--per-combo/--no-quotas", help="Whether there are quotas to fill.")
    ] = True,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs of each strategy.")] = 3,
    strategies: Annotated[
        str, typer.Option(metavar="LIST", help="Those to compare.")
    ] = "guided,delta,random",
    budget: Annotated[
        int, typer.Option(min=1, metavar="N", help="Train labels that the curves go up to.")
    ] = 300,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Posts to score on. Default: a fifth.")
    ] = None,
    fast: Annotated[
        bool,
        typer.Option(
            "--fast", help="Train no GMP, so the teachers serve throughout. It is quicker."
        ),
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The chart. Default: simulation.svg in the project.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replay the loop on labelled posts, to compare strategies and plan a budget."""
    if quota and not per_combo:
        raise LabelerError("Give either a quota or --no-quotas.")
    project = open_project(context)
    chart = output or project.folder / "simulation.svg"
    if not fast:
        note("Each run retrains GMP as the loop does, and resumes if stopped. --fast is quicker.")
    result = project.simulate(
        file,
        quota=quota if per_combo else {},
        seeds=seeds,
        strategies=[name.strip() for name in strategies.split(",")],
        budget=budget,
        test=test,
        fast=fast,
        chart=chart,
        **reading,
    )
    if as_json:
        print_json(result)
    else:
        _print_simulation(result)
    for name, held in result.unfillable.items():
        note(f"The {name} quota is not counted: the file has {counted(held, 'post')} for it.")
    note(f"The curves are in {chart}.")


def _print_simulation(result: Simulation) -> None:
    header = ("Strategy", "Labels to fill the quotas", f"Last test {result.measure}")
    print_table(
        (
            *header,
            "Labels to match random",
            "Edits per post",
            "Unaided",
            "Checks to halve the errors",
        ),
        ((name, *_cells(effort)) for name, effort in result.strategies.items()),
    )


def _cells(effort: Effort) -> tuple[str, ...]:
    last = effort.mean_curve[-1] if effort.mean_curve else None
    return (
        _over_seeds(effort.labels_to_quota),
        f"{last.mean:.1f} ± {last.spread:.1f} at {last.labels}" if last else "-",
        "-" if effort.labels_to_match is None else str(effort.labels_to_match),
        f"{effort.edits_per_post:.2f}",
        f"{effort.edits_per_post_unaided:.2f}",
        _over_seeds(effort.checks_to_halve),
    )


def _over_seeds(counts: list[int | None]) -> str:
    from labeler.simulation.effort import spread_of  # it loads numpy

    known = [each for each in counts if each is not None]
    return f"{fmean(known):.0f} ± {spread_of(known):.0f}" if known else "-"
