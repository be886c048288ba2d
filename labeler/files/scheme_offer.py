"""The advice to take a file's labels and categories as the project's scheme."""

from labeler.core.label_reader import Names
from labeler.core.scheme import NO_ASPECTS, ONLY_SPANS, Scheme, offer, plain_name
from labeler.core.tasks import Task

_NAMED = 8


def scheme_offer(task: Task, labels: Names, categories: Names, *, has_labels: bool) -> str | None:
    """None if the scheme has every name. `has_labels` says whether the project had any before.

    What is offered keeps each name that the team chose, or that a post may have.
    """
    scheme = task.scheme
    new_labels = _in_order(labels) if task.judges_sentiment else []
    new_categories = _in_order(categories)
    if not new_labels and not new_categories:
        return None
    kept = [x for x in scheme.labels if x in labels.known]
    if has_labels or scheme.labels != Scheme().labels or len(kept + new_labels) < 2:
        kept = [*scheme.labels]
    grown = Scheme(
        (*kept, *new_labels) if new_labels else scheme.labels,
        (*scheme.categories, *new_categories),
    )
    lacking = " and ".join(
        f"the {kind} {', '.join(map(repr, names[:_NAMED]))}{', …' * (len(names) > _NAMED)}"
        for kind, names in (("labels", new_labels), ("categories", new_categories))
        if names
    )
    try:
        grown.check()
    except ValueError as error:
        return f"The project lacks {lacking}, and its scheme cannot take them: {error}."
    advice = offer(grown.labels if new_labels else (), grown.categories if new_categories else ())
    return f"The project lacks {lacking}. {advice}"


def _in_order(names: Names) -> list[str]:
    """Numbers are sorted. Names are found in any case, so a reserved one is given in another."""
    seen = {*names.unknown, *map(plain_name, names.known)}
    found = [
        name.capitalize() if name in (NO_ASPECTS, ONLY_SPANS) else name
        for plain, name in names.unknown.items()
        # An answer that chose several labels is read as "joy and anger".
        if " and " not in plain or not seen.issuperset(plain.split(" and "))
    ]
    try:
        return sorted(found, key=float)
    except ValueError:
        return found
