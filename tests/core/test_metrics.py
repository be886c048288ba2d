"""Our scores against scikit-learn's."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from labeler import Aspect, Sentiment
from labeler.core.metrics import score
from labeler.core.tasks import Task

SENTIMENTS = st.sampled_from(Sentiment)
ASPECTS = st.dictionaries(st.integers(0, 3), st.tuples(st.integers(1, 2), SENTIMENTS)).map(
    lambda by_start: [
        Aspect(2 * x, 2 * x + size, feeling) for x, (size, feeling) in by_start.items()
    ]
)


@pytest.mark.parametrize("task", [Task.JMASA, Task.MATE])
@given(st.lists(st.tuples(ASPECTS, ASPECTS), min_size=1, max_size=6))
def test_extraction_is_scored_by_micro_averages(task, pairs):
    sides = [
        [{f"{x.span}{x.sentiment * task.judges_sentiment}" for x in post} for post in side]
        for side in zip(*pairs, strict=True)
    ]
    binariser = MultiLabelBinarizer().fit([*sides[0], *sides[1], {"unused", "unused too"}])
    true, found = map(binariser.transform, sides)
    expected = precision_recall_fscore_support(true, found, average="micro", zero_division=0)
    ours = score(pairs, task)
    assert [ours.precision, ours.recall, ours.headline] == pytest.approx(
        [100 * each for each in expected[:3]], abs=0.006
    )


@given(st.lists(st.tuples(SENTIMENTS, SENTIMENTS), min_size=1, max_size=12))
def test_masc_is_scored_by_accuracy_and_macro_averages(pairs):
    true, found = ([str(each) for each in side] for side in zip(*pairs, strict=True))
    precision, recall, macro_f1, _ = precision_recall_fscore_support(
        true, found, labels=["POS", "NEU", "NEG"], average="macro", zero_division=0
    )
    harmonic = 2 * precision * recall / (precision + recall or 1)
    posts = [([Aspect(0, 1, x)], [Aspect(0, 1, y)]) for x, y in pairs]
    ours = score(posts, Task.MASC)
    assert ours.macro_f1 == score(posts, Task.SENTENCE).f1
    assert ours.macro_f1 == pytest.approx(100 * macro_f1, abs=0.006)
    assert [ours.headline, ours.precision, ours.recall, ours.f1] == pytest.approx(
        [100 * each for each in (accuracy_score(true, found), precision, recall, harmonic)],
        abs=0.006,
    )
