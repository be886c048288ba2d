"""The queue's policy, on made-up predictions."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labeler import Aspect, Role, Sentiment
from labeler.core.outlook import Answer, Candidate, Layout
from labeler.core.picks import Order
from labeler.core.posts import text_key
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Scheme
from labeler.queue.duplicates import SeenTexts
from labeler.queue.pool import Pool
from labeler.queue.ranking import Situation, rank

SURE = {"POS": (0.98, 0.01, 0.01), "NEU": (0.01, 0.98, 0.01), "NEG": (0.01, 0.01, 0.98)}
HARD = (0.5, 0.49, 0.01)
DEFAULT = Scheme()
outlook_of = Layout(DEFAULT).outlook_of


def predicted(*aspects, confidence=1.0, missed=0.0):
    chances = (dict(zip(Sentiment, SURE.get(x, x), strict=True)) for x in aspects)
    return Prediction(tuple(PredictedAspect(0, 1, x, confidence) for x in chances), missed)


def scored(text, *aspects, role=Role.TRAIN, skipped=False, **doubts):
    """Its text is also its id."""
    prediction = predicted(*aspects, **doubts)
    return Candidate(text, role, text_key(text), prediction.delta, outlook_of(prediction), skipped)


def unread(text, role=Role.TRAIN):
    return Candidate(text, role, text_key(text))


def many(name, count, *aspects):
    return [scored(f"{name}{n}", *aspects) for n in range(count)]


def picks(candidates, size=100, answers=(), order=Order.GUIDED, **situation):
    return rank(Pool(candidates, DEFAULT, answers), size, Situation(**situation), list, order)


def ids(*arguments, **options):
    return [pick.post_id for pick in picks(*arguments, **options)]


def kinds(*arguments, **options):
    return [each.rstrip("0123456789") for each in ids(*arguments, **options)]


def test_the_chances_of_combinations_match_a_hand_worked_case():
    pool, names = Pool([scored("a", (0.5, 0.5, 0), (0, 0.2, 0.8))], DEFAULT), DEFAULT.combinations
    chances = {name: p for name, p in pool.expected_counts(names).items() if p > 1e-6}
    assert chances == pytest.approx({"NEU": 0.1, "NEU+POS": 0.1, "NEG+POS": 0.4, "NEG+NEU": 0.4})


weights = st.tuples(*[st.floats(0.001, 1)] * 3).map(lambda x: tuple(y / sum(x) for y in x))
outlooks = st.builds(
    lambda aspects, sure, missed: outlook_of(predicted(*aspects, confidence=sure, missed=missed)),
    st.lists(weights, max_size=4),
    st.floats(0, 1),
    st.floats(0, 1),
)


@given(
    st.lists(st.tuples(st.sampled_from(Role), st.none() | outlooks, st.booleans()), max_size=30),
    st.dictionaries(
        st.sampled_from([*DEFAULT.combinations, "NONE", "ASPECT", "NEG+"]), st.integers(1, 5)
    ),
    st.sampled_from(Order),
    st.integers(1, 30),
)
def test_every_post_is_ranked_once_and_a_short_ranking_starts_the_long_one(
    rows, short, order, size
):
    candidates = [
        Candidate(f"p{n}", role, str(n % 20), outlook and 0.5, outlook, skipped)
        for n, (role, outlook, skipped) in enumerate(rows)
    ]
    situation = {"short": short, "dev_wanted": 3, "order": order}
    whole = picks(candidates, **situation)
    assert sorted(x.post_id for x in whole) == sorted(x.post_id for x in candidates)
    assert picks(candidates, size, **situation) == whole[:size]
    assert {x.post_id for x in whole if x.blind} == {
        x.post_id for x in candidates if x.role is not Role.TRAIN
    }


def test_the_hardest_post_comes_first_and_a_skipped_one_last():
    candidates = [scored("skipped", HARD, skipped=True), unread("unread")]
    candidates += [scored("empty"), scored("easy", "POS"), scored("hard", HARD)]
    assert ids(candidates) == ["hard", "easy", "empty", "unread", "skipped"]
    assert ids(candidates, order=Order.DELTA) == ["hard", "easy", "empty", "unread", "skipped"]
    assert ids(candidates, order=Order.RANDOM) == ["unread", "empty", "easy", "hard", "skipped"]


def test_doubts_that_delta_cannot_see_count_too():
    candidates = [scored("sure", "POS"), scored("edges", "POS", confidence=0.7)]
    assert ids([*candidates, scored("missed", missed=0.45)]) == ["missed", "edges", "sure"]


def test_many_likely_errors_come_before_one_hard_aspect():
    candidates = [scored("one", HARD), scored("three", *[(0.7, 0.2, 0.1)] * 3)]
    assert ids(candidates) == ["three", "one"]
    assert "may well" in picks(candidates)[0].reason
    assert ids(candidates, order=Order.DELTA) == ["one", "three"]


def test_the_scarcest_quota_goes_first_and_is_not_overfilled():
    candidates = many("hard", 5, HARD) + many("neu", 30, "NEU") + many("rare", 4, "NEG", "POS")
    found = picks(candidates, 5, short={"NEU": 2, "NEG+POS": 2})
    assert [x.post_id[:3] for x in found] == ["rar", "rar", "neu", "neu", "har"]
    assert "NEG+POS quota" in found[0].reason
    assert "quota" not in found[4].reason


def test_the_harder_of_two_posts_that_serve_a_quota_goes_first():
    candidates = [scored("plain", "NEG"), scored("doubtful", "NEG", confidence=0.9)]
    assert ids([*candidates, scored("hard", HARD)], short={"NEG": 1})[0] == "doubtful"


def test_a_task_in_flight_counts_towards_its_quota():
    candidates = [
        scored("best", "NEG", confidence=0.9),
        scored("open", "NEG"),
        scored("hard", HARD),
    ]
    assert ids(candidates, short={"NEG": 1}, in_flight=["open"]) == ["open", "hard", "best"]


def test_what_annotators_answer_corrects_the_estimates():
    candidates = many("seems-neg", 5, "NEG") + many("seems-neu", 5, "NEU")
    answers = [
        Answer(outlook_of(predicted(x)), [Aspect(0, 1, y)])
        for x, y in [("NEG", "POS"), ("NEU", "NEG")]
    ]
    assert kinds(candidates, 1, short={"NEG": 2}) == ["seems-neg"]
    assert kinds(candidates, 1, answers * 20, short={"NEG": 2}) == ["seems-neu"]


def test_a_quota_that_the_pool_cannot_fill_is_given_up():
    candidates = many("pos", 100, "POS") + many("hard", 1, HARD)
    short = {"NEG": 10, "POS": 3}
    forecast = Pool(candidates, DEFAULT).forecast(short)
    assert (forecast.given_up, forecast.labels) == ({"NEG": 1}, 4)
    assert not any("NEG" in pick.reason for pick in picks(candidates, short=short))
    assert Pool([unread("a")], DEFAULT).forecast(short) is None


def test_the_forecast_is_what_the_queue_then_spends():
    draw = random.Random(0)
    chances = [draw.betavariate(1, 12) for _ in range(2000)]
    candidates = [scored(f"p{n}", (1 - p, 0, p)) for n, p in enumerate(chances)]
    aimed = [x for x in picks(candidates, 200, short={"NEG": 20}) if "quota" in x.reason]
    assert Pool(candidates, DEFAULT).forecast({"NEG": 20}).labels == pytest.approx(
        len(aimed), rel=0.2
    )


def test_retweets_and_near_duplicates_come_after_every_other_post():
    text = "the mayor of Leeds opened a new bridge over the river today"
    copies = [text, f"RT @sam: {text}", f"wow {text}", f"{text} #news https://t.co/x"]
    candidates = [scored(each, HARD) for each in copies] + many("easy", 3, "POS")
    assert kinds(candidates, 4) == [text, "easy", "easy", "easy"]
    assert kinds(candidates, 3, labelled_texts=[f"{text} again"]) == ["easy"] * 3
    assert SeenTexts(copies).admit("the mayor of York closed an old bridge over the road today")


@pytest.mark.parametrize("make", [lambda text: scored(text, HARD), unread])
def test_a_batch_spreads_over_topics_with_or_without_a_model(make):
    topics = ["cup final goal", "tax vote bill", "new phone screen"]
    candidates = [make(f"{topic} x{topic[0]}{n}") for topic in topics for n in range(10)]
    assert Counter(each[:3] for each in ids(candidates, 3)) == {"cup": 1, "tax": 1, "new": 1}


def test_every_fifth_post_is_a_blind_dev_post_until_there_are_enough():
    candidates = many("t", 16, HARD) + [scored(f"d{n}", "NEG", role=Role.DEV) for n in range(3)]
    found = picks(candidates, short={"NEG": 1}, dev_wanted=2)
    blind = {place: pick for place, pick in enumerate(found, 1) if pick.blind}
    assert list(blind) == [5, 10, 19]
    assert all(pick.delta is None and "NEG" not in pick.reason for pick in blind.values())
    # Ranking again after each label must not keep putting the blind post off.
    assert picks(candidates, dev_wanted=2, labels=4)[0].blind
