"""The `sample` command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table
from labeler.core.errors import LabelerError

if TYPE_CHECKING:
    from labeler.project import Project
    from labeler.queue.few_shot import FewShotSet
    from labeler.queue.forecast import Forecast


def sample(
    context: typer.Context,
    quota: Annotated[
        str | None,
        typer.Argument(
            help="16, NEU=64,POS=32,NEG+NEU=8, service:NEG=12, categories=8, twitter15 or "
            "twitter17. "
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
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="Keep the set under this name, for --set-name."
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="List the next N posts to label.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw a few-shot set, or list the next posts to label."""
    if per_combo == (size is not None) or (not per_combo and (quota or with_dev or name)):
        raise LabelerError(
            "Give either --per-combo [QUOTA] [--with-dev] [--name NAME], or --size N."
        )
    project = open_project(context)
    if size is not None:
        _list_next(project, size, as_json)
        return
    few_shot = project.sample_per_combo(quota, seed=seed, with_dev=with_dev, name=name)
    if as_json:
        print_json(set_json(few_shot, with_members=True))
    else:
        print_set(few_shot)
    for role, part in (("train", few_shot.train), ("dev", few_shot.dev)):
        if part and part.short:
            lacking = ", ".join(f"{count} {each}" for each, count in part.short.items())
            note(f"The {role} set is short of {lacking}. New labels will top it up.")


def _list_next(project: Project, size: int, as_json: bool) -> None:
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


def set_json(few_shot: FewShotSet, *, with_members: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"id": few_shot.id, "quotas": few_shot.quotas, "seed": few_shot.seed}
    result["name"] = few_shot.name
    for name, part in (("train", few_shot.train), ("dev", few_shot.dev)):
        result[name] = part and {"counts": part.counts, "short": part.short}
        if part and with_members:
            result[name]["posts"] = sorted(part.members)
    return result


def print_set(few_shot: FewShotSet, forecast: Forecast | None = None) -> None:
    parts = {"Train": few_shot.train} | ({"Dev": few_shot.dev} if few_shot.dev else {})
    rows: list[tuple[Any, ...]] = [
        (name, wanted, *(part.counts[name] for part in parts.values()))
        for name, wanted in few_shot.quotas.items()
    ]
    total = ("All", sum(few_shot.quotas.values()), *(len(x.members) for x in parts.values()))
    header, rows = ("Posts with", "Quota", *parts), [*rows, total]
    if forecast:
        to_go = {name: f"about {n:,}" for name, n in forecast.by_quota.items()}
        to_go |= {x: f"given up: about {n:,} in the pool" for x, n in forecast.given_up.items()}
        to_go["All"] = f"about {forecast.labels:,}" + " for the others" * bool(forecast.given_up)
        if forecast.given_up and not forecast.by_quota:
            to_go["All"] = "cannot be filled: import more posts, or lower the quota"
        header, rows = (*header, "Labels to go"), [(*x, to_go.get(x[0], "")) for x in rows]
    print_table(header, rows)
