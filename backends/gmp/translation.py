"""A model's answers in the names and the order that its project's scheme has now."""

from collections.abc import Sequence
from dataclasses import replace

from labeler.core.predictions import Distribution, PredictedAspect, Prediction, normalised
from labeler.core.scheme import Scheme, either
from labeler.core.tasks import Task


def misfit(own: Task, wanted: Task) -> str | None:
    """Why a model that was trained for `own` cannot answer for `wanted`, if it cannot."""
    if own.kind is not wanted.kind:
        return f"was trained for {own}, and this is a {wanted} project"
    known = {*map(wanted.scheme.current_name, (*own.labels, *own.categories))}
    if lacking := [name for name in (*wanted.labels, *wanted.categories) if name not in known]:
        return f"has not learnt {either(lacking)}"
    if wanted.labels_whole_post and not own.labels_whole_post:
        return "labels categories, and this project has none"
    return None


def translated(prediction: Prediction, task: Task) -> Prediction:
    """Names that were merged have the sum of their chances, and those removed are left out."""
    aspects: dict[object, PredictedAspect] = {}
    for old in prediction.aspects:
        labels = _summed(old.probabilities, task.scheme, task.labels)
        categories = _summed(old.categories, task.scheme, task.categories)
        if task.categories and not any(categories.values()) and not old.is_implicit:
            categories = dict.fromkeys(categories, 1 / len(categories))
        # The floor is for a model that was certain of a label that has been removed.
        labels = normalised({name: max(chance, 1e-30) for name, chance in labels.items()})
        categories = {name: chance for name, chance in categories.items() if chance}
        new = replace(old, probabilities=labels, categories=categories)
        if categories or not new.is_implicit:
            aspects.setdefault((new.span, new.category), new)  # the surer one comes first
    return replace(prediction, aspects=tuple(aspects.values()))


def _summed(chances: Distribution, scheme: Scheme, names: Sequence[str]) -> Distribution:
    sums = dict.fromkeys(names, 0.0)
    for old, chance in chances.items():
        if (name := scheme.current_name(old)) in sums:
            sums[name] += chance
    return sums
