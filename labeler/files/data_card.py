"""The data card of an exported data set."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection

from labeler.core.posts import Post, Role
from labeler.core.scheme import MIXED_LANGUAGES, combination
from labeler.formats.output import PREDICTION_KEY, Output
from labeler.formats.parquet import SPLIT_FILES
from labeler.quality.annotators import read_quality
from labeler.queue.few_shot import FewShotSet
from labeler.store import labels
from labeler.templates import rendered

_MOST_COMBINATIONS = 30
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!]")


@dataclass(slots=True)
class _Split:
    combinations: Counter[str] = field(default_factory=Counter)
    names: Counter[str] = field(default_factory=Counter)
    """The posts that have each label, and each category."""


class Contents:
    """What the card says of the posts, counted as they are written."""

    def __init__(self) -> None:
        self.splits: dict[Role, _Split] = defaultdict(_Split)
        self.labelled_ids: set[str] = set()

    def count(self, post: Post) -> Post:
        split = self.splits[post.role or Role.TRAIN]
        if post.aspects is None:
            split.combinations["unlabelled"] += 1
        else:
            self.labelled_ids.add(post.id)
            split.combinations[combination(each.sentiment for each in post.aspects)] += 1
            split.names.update({x for y in post.aspects for x in (y.sentiment, y.category) if x})
        return post


def data_card(
    connection: Connection,
    output: Output,
    contents: Contents,
    few_shot: FewShotSet | None,
    *,
    is_few_shot: bool,
) -> str:
    """It names no annotator.

    Agreement is the whole project's. Among posts with a settled label it would look near perfect.
    """
    scheme = output.task.scheme
    splits = {SPLIT_FILES[x]: contents.splits[x] for x in Role if x in contents.splits}
    totals = sum((each.combinations for each in splits.values()), Counter[str]())
    return rendered(
        "card.md",
        task=output.task,
        language="multilingual" if scheme.language == MIXED_LANGUAGES else scheme.language,
        splits=splits,
        combinations=sorted(name for name, _ in totals.most_common(_MOST_COMBINATIONS)),
        has_more_combinations=len(totals) > _MOST_COMBINATIONS,
        few_shot=few_shot,
        is_few_shot=is_few_shot,
        origins=Counter(labels.origins(connection, contents.labelled_ids)),
        quality=read_quality(connection, output.task),
        prediction_column=PREDICTION_KEY if PREDICTION_KEY in output.other_columns else None,
        as_text=_as_text,
        fence="`" * max([2, *map(len, re.findall("`+", scheme.guideline))]) + "`",
    )


def _as_text(text: str) -> str:
    """For a cell of a Markdown table."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
