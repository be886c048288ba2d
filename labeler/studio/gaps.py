"""What to tell the user when a labelling config and the scheme differ."""

from xml.sax.saxutils import quoteattr

from labeler.core.errors import LabelerError
from labeler.core.scheme import Scheme, offer
from labeler.core.studio_form import CATEGORY_TAG, IMPLICIT_TAG, Option, stored_pair
from labeler.studio.layout import Layout


def check_has_labels(layout: Layout, *, all_of_them: bool) -> None:
    """Once connected, a config can do without the labels that were added to the scheme since."""
    task, lacking = layout.task, layout.lacking_labels
    lacks_bare = len(lacking) > sum(x not in layout.form.labels for x in task.labels)
    if not (lacks_bare or (lacking and (all_of_them or len(lacking) >= len(task.labels)))):
        return
    seen = ", ".join(dict.fromkeys(x.shown for x in layout.meanings.values() if x.shown))
    message = f"The Label Studio project has the labels {seen or 'of another task'}. "
    if lacking == [task.bare_span_label]:
        needed = f"{', '.join(task.labels)} and another" if task.labels else "one"
        raise LabelerError(
            f"{message}A {task} project needs {needed} that is none of the scheme's labels, "
            "such as Aspect. Add it to the labelling config."
        )
    example = f"{_unknown(layout)[0]}={lacking[0]}" if _unknown(layout) else ""
    advice = (
        f"{message}None of them is {Scheme(tuple(lacking))}.",
        scheme_offer(layout),
        example and f"Or say which of ours each one is: `labeler connect … --labels {example!r}`.",
        f"Or add {_labels_to_add(layout)}.",
    )
    raise LabelerError(" ".join(filter(None, advice)))


def scheme_offer(layout: Layout) -> str:
    """The command that gives the scheme the config's names. Empty if it has them already."""
    task = layout.task
    labels, categories = layout.tags.their_labels(task), layout.tags.their_categories()
    has_new_categories = not all(map(task.scheme.category_named, categories))
    has_new_labels = bool(_unknown(layout) or layout.lacking_labels)
    if not (has_new_labels or has_new_categories):
        return ""
    try:
        Scheme(tuple(labels) or task.scheme.labels, tuple(categories)).check()
    except ValueError as error:
        return f"Its names cannot be the scheme as they are: {error}." if has_new_labels else ""
    return offer(labels if has_new_labels else (), categories)


def _unknown(layout: Layout) -> list[str]:
    known = {x.shown for x in layout.tags.judging if x.label}
    return [x for x in layout.tags.their_labels(layout.task) if x not in known]


def what_to_add(layout: Layout) -> str:
    """For a config that is not ours to change. Empty if it lacks nothing."""
    parts = [_labels_to_add(layout)] if layout.lacking_labels else []
    if layout.lacking_categories and layout.task.has_spans:
        tag = next(iter(layout.form.categories.values()), Option(CATEGORY_TAG, "labels", ""))
        parts.append(_to_add(layout, tag, layout.lacking_categories))
    if pairs := _lacking_pairs(layout):
        parts.append(_to_add(layout, Option(IMPLICIT_TAG, "choices", ""), pairs))
    return "; and ".join(parts)


def _lacking_pairs(layout: Layout) -> list[str]:
    """A team that marks spans may well do without implicit aspects."""
    task, implicit = layout.task, layout.form.implicit
    is_ours = any(x.tag == IMPLICIT_TAG for x in implicit.values())
    categories = task.categories if is_ours else () if task.has_spans else layout.lacking_categories
    labels = task.labels or [None]
    return [stored_pair(x, y) for x in categories for y in labels if (x, y) not in implicit]


def _labels_to_add(layout: Layout) -> str:
    kind = layout.task.control_tag.lower()
    options = (x.option for x in layout.tags.judging)
    return _to_add(
        layout, next(options, Option(layout.labels_tag, kind, "")), layout.lacking_labels
    )


def _to_add(layout: Layout, like: Option, names: list[str]) -> str:
    child = "Label" if like.kind == "labels" else "Choice"
    options = "".join(f"<{child} value={quoteattr(name)}/>" for name in names)
    if any(x.tag == like.tag for x in layout.meanings):
        return f"{options} to its tag named {like.tag!r}"
    many = ' choice="multiple"' * (like.kind == "choices")
    return (
        f'<{child}s name="{like.tag}" toName={quoteattr(layout.form.on)}{many}>{options}</{child}s>'
    )
