"""Commands about posts and labels."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from labeler.cli.model import model_json
from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, listed, note, print_json, print_table
from labeler.core.errors import LabelerError
from labeler.core.tasks import Task

if TYPE_CHECKING:
    from labeler.project import Project
    from labeler.queue.few_shot import FewShotSet
    from labeler.queue.forecast import Forecast
    from labeler.report.status import Status
    from labeler.report.stopping import Trend


def init(
    context: typer.Context,
    task: Annotated[
        Task,
        typer.Option(
            help="jmasa: aspects and their sentiments. mate: aspects alone. "
            "masc: the sentiments of aspects that come with the posts. "
            "sentence: one sentiment per post."
        ),
    ] = Task.JMASA,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="An SQLite or PostgreSQL URL.")
    ] = None,
) -> None:
    """Create a project, to change its settings before anything else."""
    project = open_project(context)
    project.init(task=task, database=database)
    print(f"Created a project. Its settings are in {project.folder / 'labeler.toml'}.")


def export(
    context: typer.Context,
    format: Annotated[
        Literal["jsonl", "csv", "xlsx", "conll", "label-studio", "twitter", "huggingface"] | None,
        typer.Option(help="Default: by the suffix, where .json is twitter; otherwise jsonl."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Add the unlabelled posts.")] = False,
    few_shot: Annotated[
        Literal["train", "dev"] | None, typer.Option("--set", help="Only the few-shot set.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Add the model's predictions, apart from labels.")
    ] = False,
) -> None:
    """Write the labelled posts."""
    written = open_project(context).export(
        output or sys.stdout,
        format=format,
        unlabelled=everything,
        few_shot=few_shot,
        predictions=predictions,
    )
    note(f"Exported {counted(written, 'post')}.")


def sample(
    context: typer.Context,
    quota: Annotated[
        str | None,
        typer.Argument(
            help="16, NEU=64,POS=32,NEG+NEU=8, twitter15 or twitter17. "
            "Default: about 140 posts in the pool's proportions."
        ),
    ] = None,
    per_combo: Annotated[
        bool, typer.Option("--per-combo", help="Draw the few-shot set, and aim the queue at it.")
    ] = False,
    with_dev: Annotated[
        bool, typer.Option("--with-dev", help="Draw the same quotas from the dev posts too.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The same seed draws the same posts.")] = 0,
    size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the next N posts to label.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw a few-shot set, or list the next posts to label."""
    if per_combo == (size is not None) or (not per_combo and (quota or with_dev)):
        raise LabelerError("Give either --per-combo [QUOTA] [--with-dev], or --size N.")
    project = open_project(context)
    if size is not None:
        _list_next(project, size, as_json)
        return
    few_shot = project.sample_per_combo(quota, seed=seed, with_dev=with_dev)
    if as_json:
        print_json(_set_json(few_shot, with_members=True))
    else:
        _print_set(few_shot)
    for name, part in (("train", few_shot.train), ("dev", few_shot.dev)):
        if part and part.short:
            lacking = ", ".join(f"{count} {each}" for each, count in part.short.items())
            note(f"The {name} set is short of {lacking}. New labels will top it up.")


def _list_next(project: "Project", size: int, as_json: bool) -> None:
    picks = project.next_posts(size)
    pairs = list(zip(picks, project.posts(pick.post_id for pick in picks), strict=True))
    if as_json:
        print_json(
            [
                {
                    "id": post.id,
                    "text": post.text,
                    "delta": x.delta,
                    "blind": x.blind,
                    "reason": x.reason,
                }
                for x, post in pairs
            ]
        )
    elif pairs:
        rows = (
            (post.id, "-" if x.delta is None else f"{x.delta:.2f}", x.reason, post.text[:100])
            for x, post in pairs
        )
        print_table(("Post", "δ", "Reason", "Text"), rows)
    if len(picks) < size:
        note(f"Left to label: {counted(len(picks), 'post')}.")


def _set_json(few_shot: "FewShotSet", *, with_members: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"id": few_shot.id, "quotas": few_shot.quotas, "seed": few_shot.seed}
    for name, part in (("train", few_shot.train), ("dev", few_shot.dev)):
        result[name] = part and {"counts": part.counts, "short": part.short}
        if part and with_members:
            result[name]["posts"] = sorted(part.members)
    return result


def _print_set(few_shot: "FewShotSet", forecast: "Forecast | None" = None) -> None:
    parts = {"Train": few_shot.train} | ({"Dev": few_shot.dev} if few_shot.dev else {})
    rows: list[tuple[Any, ...]] = [
        (name, wanted, *(part.counts[name] for part in parts.values()))
        for name, wanted in few_shot.quotas.items()
    ]
    total = ("All", sum(few_shot.quotas.values()), *(len(x.members) for x in parts.values()))
    header, rows = ("Combination", "Quota", *parts), [*rows, total]
    if forecast:
        to_go = {name: f"about {n:,}" for name, n in forecast.by_quota.items()}
        to_go |= {x: f"given up: about {n:,} in the pool" for x, n in forecast.given_up.items()}
        to_go["All"] = f"about {forecast.labels:,}"
        header, rows = (*header, "Labels to go"), [(*x, to_go.get(x[0], "")) for x in rows]
    print_table(header, rows)


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the labels, the quotas, the model and what is running."""
    found = open_project(context).status()
    if not as_json:
        _print_status(found)
        return
    result = {name: getattr(found, name) for name in found.__slots__ if name != "running"}
    result["model"] = found.model and model_json(found.model)
    result["few_shot_set"] = found.few_shot_set and _set_json(
        found.few_shot_set, with_members=False
    )
    idle: dict[str, Any] = dict.fromkeys(("studio_url", "project_url", "backend_url"))
    print_json((asdict(found.running) if found.running else idle) | result)


def _print_status(found: "Status") -> None:
    lines = [
        ("Posts", f"{found.posts:,}{listed(found.roles)}"),
        ("Labelled", f"{found.labelled:,}{listed(found.combinations)}"),
    ]
    if found.unusable or found.flagged:
        lines.append(
            ("Set aside", f"{found.unusable} unusable, {found.flagged} with invalid spans")
        )
    if found.unsettled or found.in_review:
        disputed = f"{found.unsettled} disputed and not trained on"
        lines.append(("Review", f"{disputed}, {found.in_review} sent back by `labeler review`"))
    if model := found.model:
        scores = model.dev_scores
        measured = (
            f"{scores} on {counted(scores.posts, 'dev post')}"
            if scores
            else "unmeasured: too few dev posts were labelled"
        )
        lines.append(("Model", f"{model.name}, from {counted(model.labels, 'label')}, {measured}"))
        lines.append(("Since then", f"{counted(found.new_labels, 'new train label')}"))
        lines.append(("Unscored", counted(found.unscored or 0, "post")))
    else:
        lines.append(
            ("Model", "the teachers, until there is a GMP" if found.serving else "none yet")
        )
    if found.trend:
        lines.append(("Outlook", _advice(found.trend, found.can_stop)))
    if found.training:
        lines.append(("Retrain", "running"))
    if running := found.running:
        lines += [("Label Studio", running.project_url), ("ML backend", running.backend_url)]
    lines += [("Problem", problem) for problem in found.problems]
    print_table(lines[0], lines[1:])
    if found.few_shot_set:
        print()
        _print_set(found.few_shot_set, found.forecast)


def _advice(trend: "Trend", can_stop: bool) -> str:
    gain = f"Doubling the labels adds {trend.gain:.1f} ± {trend.margin:.1f} points on dev."
    if can_stop:
        return f"You can stop: no quota is open, and the curve has flattened. {gain}"
    if trend.is_flat:
        return f"The curve has flattened, but quotas are open. {gain}"
    return f"More labels may still pay. {gain}"
