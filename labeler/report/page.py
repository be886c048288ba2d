"""A project's report as one HTML page, which loads nothing else."""

import base64
from collections.abc import Iterator
from statistics import median

from labeler.core.scheme import ONLY_SPANS
from labeler.pictures.decode import display_copy
from labeler.report import charts
from labeler.report.facts import NO_SPAN, HardPost, Report
from labeler.templates import rendered

_PICTURE_SIDE = 360
_SHOWN_CHARACTERS = 1000


def report_page(report: Report) -> str:
    task, seconds = report.task, report.quality.seconds
    measure = task.measure.capitalize()
    points = [
        charts.Point(model.labels, scores.headline, *scores.bounds)
        for model in sorted(report.models, key=lambda model: model.labels)
        if (scores := model.dev_scores)
    ]
    classes = [*map(str, task.labels)] or [ONLY_SPANS]
    return rendered(
        "report.html",
        report=report,
        measure=measure,
        classes=classes + [NO_SPAN] * task.finds_spans,
        curve=points and charts.learning_curve(points, measure),
        deltas=any(report.deltas) and charts.delta_spread(report.deltas, report.alpha),
        times=seconds and charts.time_spread(seconds),
        median_seconds=median(seconds) if seconds else None,
        hardest=[(each, _picture(each), [*_pieces(each)]) for each in report.hardest],
    )


def _picture(hard: HardPost) -> str | None:
    path = hard.post.picture_path
    copy = display_copy(path, _PICTURE_SIDE) if path else None
    return None if copy is None else base64.b64encode(copy).decode()


def _pieces(hard: HardPost) -> Iterator[tuple[str, str | None]]:
    """The text in order, each piece with what the model makes of it, if it is an aspect."""
    text, position = hard.post.text[:_SHOWN_CHARACTERS], 0
    for aspect in hard.prediction.aspects:
        if aspect.start < len(text):
            yield text[position : aspect.start], None
            yield text[aspect.start : aspect.end], aspect.sentiment or ONLY_SPANS
            position = aspect.end
    yield text[position:] + "…" * (text != hard.post.text), None
