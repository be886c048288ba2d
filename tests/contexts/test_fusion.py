"""δ, the fusion and its tuning, against values worked by hand."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler import Sentiment
from labeler.contexts.tuning import Case, context_gain, tune
from labeler.core.contexts import finished
from labeler.core.fusion import Fusion, Strategy
from labeler.core.predictions import Calibration, PredictedAspect, Prediction, delta_of


def chances(*values):
    return {each: value / sum(values) for each, value in zip(Sentiment, values, strict=True)}


RAW, INFORMED = chances(0.5, 0.3, 0.2), chances(0.1, 0.7, 0.2)
PAPERS = Fusion(0.3, 0.45)
SHARES = st.floats(0, 1)
DISTRIBUTIONS = st.tuples(SHARES, SHARES, SHARES).filter(lambda x: sum(x) > 0.01)
DISTRIBUTIONS = DISTRIBUTIONS.map(lambda values: chances(*values))
FUSIONS = st.builds(Fusion, SHARES, SHARES, st.sampled_from(Strategy))


def test_delta_is_equation_1():
    assert delta_of(RAW) == pytest.approx(2 * 0.5 + 0.2 - 1)
    assert delta_of(chances(1, 1, 1)) == pytest.approx(0)
    assert delta_of(chances(0, 0, 1)) == 1


@given(DISTRIBUTIONS)
def test_delta_is_the_gap_between_the_two_likeliest(probabilities):
    _, second, first = sorted(probabilities.values())
    assert delta_of(probabilities) == pytest.approx(first - second, abs=1e-9)


@pytest.mark.parametrize(
    ("fusion", "informed", "expected"),
    [
        (Fusion(0.3, 0.45), INFORMED, (0.32, 0.48, 0.2)),
        (Fusion(0.1, 0.45), INFORMED, (0.5, 0.3, 0.2)),
        (Fusion(0.3, 1, Strategy.AVERAGE), INFORMED, (0.3, 0.5, 0.2)),
        (Fusion(0.3, 1, Strategy.MAX), INFORMED, (5 / 14, 7 / 14, 2 / 14)),
        # H(midpoint) 1.56011 - (H(raw) 1.48548 + log2(3) 1.58496) / 2 = 0.02489 of the way
        (Fusion(0.3, 1, Strategy.JS), INFORMED, (0.49004, 0.30996, 0.2)),
        (Fusion(0.3, 1, Strategy.CXMI), INFORMED, (0.1, 0.7, 0.2)),
        (Fusion(0.3, 1, Strategy.CXMI), chances(0.6, 0.1, 0.3), (0.5, 0.3, 0.2)),
    ],
)
def test_worked_examples(fusion, informed, expected):
    assert fusion.fused(RAW, informed) == pytest.approx(chances(*expected), abs=1e-4)


@given(FUSIONS, DISTRIBUTIONS, DISTRIBUTIONS)
def test_the_result_is_a_distribution_and_easy_posts_are_unchanged(fusion, raw, informed):
    fused = fusion.fused(raw, informed)
    assert sum(fused.values()) == pytest.approx(1)
    assert min(fused.values()) >= 0
    assert fused == raw or delta_of(raw) <= fusion.alpha
    assert Fusion(fusion.alpha, 0, fusion.strategy).fused(raw, informed) == raw


@given(FUSIONS, st.lists(st.tuples(DISTRIBUTIONS, DISTRIBUTIONS), max_size=4))
def test_spans_stay_and_the_raw_prediction_can_be_had_back(fusion, pairs):
    raw, informed = (
        Prediction(tuple(PredictedAspect(n, n + 1, x[side], 0.7) for n, x in enumerate(pairs)))
        for side in (0, 1)
    )
    fused = fusion.apply(raw, informed)
    assert (fused.spans, fused.unfused) == (raw.spans, raw)


def test_calibration():
    found = Calibration(0.5, (0, 0, 1)).apply(Prediction((PredictedAspect(0, 1, RAW),)))
    assert found.aspects[0].probabilities == pytest.approx(chances(0.25, 0.09, 0.04 * 2.718282))


def cases(seed, size, knows):
    """The model is calibrated. With probability `knows`, the context points at the truth."""
    draw = random.Random(seed)
    for _ in range(size):
        raw = chances(*(draw.random() ** 2 for _ in Sentiment))
        [true] = draw.choices([*raw], [*raw.values()])
        hint = true if draw.random() < knows else draw.choice([*Sentiment])
        yield Case(true, raw, chances(*(8 if each is hint else 1 for each in Sentiment)))


def test_a_useful_context_is_taken_up():
    tuning = tune([*cases(0, 150, 0.8)], PAPERS)
    assert tuning.fusion.beta >= 0.5
    assert tuning.macro_f1["convex"] > tuning.macro_f1["raw"] + 10
    assert tuning.macro_f1.keys() == {"raw", *Strategy}


def test_dev_turns_a_useless_second_opinion_off():
    assert [tune([*cases(n, 300, 0)], PAPERS).fusion.beta for n in range(5)] == [0] * 5


@pytest.mark.parametrize("knows", [0, 1])
@pytest.mark.parametrize("size", [0, 5])
def test_a_few_posts_are_no_evidence_against_the_papers_values(size, knows):
    assert tune([*cases(0, size, knows)], PAPERS).fusion == PAPERS


def test_a_context_gets_no_credit_for_what_the_teacher_knows_without_it():
    good, poor = ([*cases(0, 100, knows)] for knows in (0.8, 0.2))
    blind = [case._replace(informed=None) for case in good]
    assert context_gain(good, good, PAPERS) == 0
    assert context_gain(good, blind, PAPERS) > 0 > context_gain(poor, good, PAPERS)
    assert context_gain(good[:5], blind[:5], PAPERS) is None


def test_a_cut_off_sentence_is_dropped():
    assert finished(' It is 3.5 km from\n"Oslo." The to') == 'It is 3.5 km from "Oslo."'
    assert finished("Dr. Who is a series that\0was cut") == "Dr. Who is a series that was cut"
