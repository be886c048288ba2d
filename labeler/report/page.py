"""A project's report as one HTML page, which loads nothing else."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from labeler.core.predictions import PredictedAspect
from labeler.core.scheme import ONLY_SPANS, sentiment_spelt_by
from labeler.pictures.decode import display_copy
from labeler.quality.breakdown import name_of_no_aspect
from labeler.report import charts
from labeler.report.facts import HardPost, Report
from labeler.report.mentions import heading
from labeler.templates import rendered

_PICTURE_SIDE = 360
_SHOWN_CHARACTERS = 1000
_LISTED_COMBINATIONS = 12


class _Piece(NamedTuple):
    text: str
    said: str | None = None
    """What the model makes of it, if it is an aspect."""
    label: str | None = None


def report_page(report: Report) -> str:
    task, seconds = report.task, report.quality.seconds
    measure = task.measure.capitalize()
    points = [
        charts.Point(model.labels, scores.headline, *scores.bounds)
        for model in sorted(report.models, key=lambda model: model.labels)
        if (scores := model.dev_scores)
    ]
    classes = [*map(str, task.labels)] or [ONLY_SPANS]
    no_aspect = name_of_no_aspect(task)
    return rendered(
        "report.html",
        report=report,
        measure=measure,
        classes=classes + [no_aspect] * bool(task.finds_aspects or task.categories),
        no_aspect=no_aspect,
        colour=_colour,
        heading=heading,
        commonest=_commonest,
        dev_posts={x: y.posts for x, y in report.blind.by_combination.items()}
        if report.blind
        else {},
        curve=points and charts.learning_curve(points, measure),
        deltas=any(report.deltas) and charts.delta_spread(report.deltas, report.alpha),
        times=seconds and charts.time_spread(seconds),
        median_seconds=median(seconds) if seconds else None,
        hardest=[(x, _picture(x), [*_pieces(x)], [*_implicit(x)]) for x in report.hardest],
    )


def _picture(hard: HardPost) -> str | None:
    path = hard.post.picture_path
    copy = display_copy(path, _PICTURE_SIDE) if path else None
    return None if copy is None else base64.b64encode(copy).decode()


def _colour(label: str | None) -> str:
    """A CSS class, which is never the user's own text."""
    return sentiment_spelt_by(label or "") or ""


def _commonest(counts: Mapping[str, int]) -> list[str]:
    """In their own order. Twelve labels have thousands of combinations."""
    kept = {*sorted(counts, key=lambda name: -counts[name])[:_LISTED_COMBINATIONS]}
    return [name for name in counts if name in kept]


def _pieces(hard: HardPost) -> Iterator[_Piece]:
    text, position = hard.post.text[:_SHOWN_CHARACTERS], 0
    explicit = (x for x in hard.prediction.aspects if not x.is_implicit and x.start < len(text))
    for span, aspects in groupby(sorted(explicit, key=attrgetter("span")), attrgetter("span")):
        yield _Piece(text[position : span.start])
        yield _marked(text[span.start : span.end], aspects)
        position = span.end
    yield _Piece(text[position:] + "…" * (text != hard.post.text))


def _implicit(hard: HardPost) -> Iterator[_Piece]:
    return (_marked("", [each]) for each in hard.prediction.aspects if each.is_implicit)


def _marked(words: str, aspects: Iterable[PredictedAspect]) -> _Piece:
    said = [(each.category, each.sentiment) for each in aspects]
    names = (": ".join(filter(None, each)) or ONLY_SPANS for each in said)
    labels = {label for _, label in said}
    return _Piece(words, ", ".join(names), labels.pop() if len(labels) == 1 else None)
