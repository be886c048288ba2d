"""Posts, δ, metrics and quotas."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler import Aspect, Role, Sentiment
from labeler.core.metrics import score
from labeler.core.near_duplicates import sketches
from labeler.core.posts import (
    Post,
    default_role,
    digest,
    row_id,
    text_key,
    trimmed_aspect,
)
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import combination
from labeler.core.words import word_spans

POS, NEU, NEG = Sentiment


def predicted(*probabilities):
    return PredictedAspect(0, 1, dict(zip(Sentiment, probabilities, strict=True)))


def test_combination_is_the_sorted_set():
    assert combination([POS, NEG, POS]) == "NEG+POS"
    assert combination([]) == "NONE"


def test_hashes_never_change():
    # Stored ids and roles come from these.
    assert digest("Loved Paris", "a.jpg") == "4e77324f3ed90cbb"
    assert text_key("Loved Paris") == "2f5c7d64bd3803ba"
    assert row_id(Post("", "Loved Paris", extra={"stars": 5}), 1) == "f1180988c7174a39"
    assert (
        digest(sketches([["we", "all", "loved", "Paris", "a", "lot"]])[0][:64].hex())
        == "0ae49b7761863298"
    )


def test_retweets_share_a_key():
    assert text_key("RT @sam_1: Loved  PARIS! https://t.co/x") == text_key("loved Paris")
    assert text_key("😍") != text_key("😡")


def test_about_one_post_in_five_is_dev():
    roles = Counter(default_role(text_key(f"post {n}")) for n in range(5000))
    assert 900 < roles[Role.DEV] < 1100


def test_spans_lose_their_outer_spaces():
    assert trimmed_aspect("a  New York b", 1, 12, POS) == Aspect(3, 11, POS)


def test_a_posts_delta_is_that_of_its_hardest_aspect():
    assert Prediction(
        (predicted(0.9, 0.05, 0.05), predicted(0.2, 0.5, 0.3))
    ).delta == pytest.approx(0.2)
    assert Prediction(()).delta is None


@given(st.tuples(*[st.floats(0.001, 1)] * 3))
def test_delta_is_the_gap_between_the_top_two(weights):
    probabilities = [weight / sum(weights) for weight in weights]
    _, second, first = sorted(probabilities)
    assert predicted(*probabilities).delta == pytest.approx(first - second, abs=1e-9)


def test_scores_are_micro_averages_of_exact_matches():
    scores = score(
        [
            ([Aspect(0, 3, POS), Aspect(5, 8, NEG)], [Aspect(0, 3, POS), Aspect(5, 8, NEU)]),
            ([Aspect(0, 3, NEU)], [Aspect(0, 4, NEU)]),
            ([], [Aspect(0, 1, POS)]),
        ]
    )
    assert (scores.posts, scores.precision, scores.recall) == (3, 25.0, 33.33)
    assert (scores.f1, scores.span_f1) == (28.57, 57.14)


def test_each_flag_in_a_long_run_is_one_word():
    # Matching them as graphemes would take minutes.
    assert word_spans("🇫🇷" * 250_000)[-2:] == [(499_996, 499_998), (499_998, 500_000)]
