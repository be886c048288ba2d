"""The `status` command."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from labeler.cli.model import model_json
from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, listed, print_json, print_table
from labeler.cli.sample import print_set, set_json

if TYPE_CHECKING:
    from labeler.core.stopping import Trend
    from labeler.report.status import Status

_MOST_COMBINATIONS = 16


def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the labels, the quotas, the model and what is running."""
    found = open_project(context).status()
    if not as_json:
        _print_status(found)
        return
    result = {name: getattr(found, name) for name in found.__slots__ if name != "running"}
    result["model"] = found.model and model_json(found.model)
    result["few_shot_set"] = found.few_shot_set and set_json(found.few_shot_set, with_members=False)
    idle: dict[str, Any] = dict.fromkeys(("studio_url", "project_url", "backend_url"))
    print_json((asdict(found.running) if found.running else idle) | result)


def _print_status(found: Status) -> None:
    lines = [
        ("Posts", f"{found.posts:,}{listed(found.roles)}"),
        ("Labelled", f"{found.labelled:,}{_commonest(found.combinations)}"),
    ]
    set_aside = {
        "unusable": found.unusable,
        "invalid": found.flagged,
        "copies of dev or test posts": found.held_back,
    }
    if counts := [f"{count:,} {name}" for name, count in set_aside.items() if count]:
        lines.append(("Set aside", f"{', '.join(counts)}. `labeler problems` lists them"))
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
    if found.accuracy:
        lines.append(("Corpus", str(found.accuracy)))
    if found.trend:
        lines.append(("Outlook", _advice(found.trend, found.can_stop)))
    if found.llm:
        lines.append(("LLM teacher", str(found.llm)))
    if found.few_shot_set and found.set_names:
        current = found.few_shot_set.name
        names = (name + " (current)" * (name == current) for name in found.set_names)
        lines.append(("Named sets", ", ".join(names)))
    if found.training:
        lines.append(("Retrain", "running"))
    if running := found.running:
        lines += [("Label Studio", running.project_url), ("ML backend", running.backend_url)]
    lines += [("Problem", problem) for problem in found.problems]
    print_table(lines[0], lines[1:])
    if found.few_shot_set:
        print()
        print_set(found.few_shot_set, found.forecast)


def _commonest(combinations: dict[str, int]) -> str:
    """Twelve labels can make hundreds."""
    kept = dict(Counter(combinations).most_common(_MOST_COMBINATIONS))
    shown = {name: count for name, count in combinations.items() if name in kept}
    others = sum(combinations.values()) - sum(shown.values())
    return listed(shown | ({"in other combinations": others} if others else {}))


def _advice(trend: Trend, can_stop: bool) -> str:
    if can_stop:
        return f"You can stop: the curve is flat, and no quota can be filled further. {trend}"
    if trend.is_flat:
        return f"The curve has flattened, but quotas are open. {trend}"
    return f"More labels may still pay. {trend}"
