"""Quotas and their chances, in schemes of two to twelve labels, with categories or without."""

import math
from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import LABELLED, write_jsonl

from labeler import Aspect, LabelerError, Project, Role
from labeler.core.outlook import Candidate, Layout
from labeler.core.predictions import PredictedAspect, Prediction, delta_of, normalised
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task, TaskKind
from labeler.queue.few_shot import current_set
from labeler.queue.pool import Pool
from labeler.queue.quota_names import filled_by
from labeler.queue.quotas import derive_quotas, fill_quotas, parse_quotas, with_current_names
from labeler.queue.ranking import Situation, rank
from labeler.workspace import Workspace

NAMES = (
    "very good",
    "1",
    "2",
    "-1",
    "none",
    "Mixed",
    "ärger",
    "怒り",
    "5 stars",
    "a/b",
    "x",
    "NEG",
)
CATEGORIES = ("FOOD#QUALITY", "service", "not very good")
REVIEWS = Task(TaskKind.JMASA, Scheme(categories=CATEGORIES))

schemes = st.builds(
    lambda names, size, categories: Scheme(tuple(names[:size]), categories),
    st.permutations(NAMES),
    st.integers(2, 12),
    st.sampled_from([(), CATEGORIES]),
)


def distributions(names):
    return st.fixed_dictionaries(dict.fromkeys(names, st.floats(0.001, 1))).map(normalised)


def labels_in(scheme):
    names = st.sampled_from(scheme.labels), st.sampled_from(scheme.categories or [None])
    return st.lists(st.builds(Aspect, st.just(0), st.just(1), *names), max_size=3)


def pool_of(scheme, **predictions):
    outlook_of = Layout(scheme).outlook_of
    found = [Candidate(x, Role.TRAIN, x, y.delta, outlook_of(y)) for x, y in predictions.items()]
    return Pool(found, scheme)


@settings(max_examples=30)
@given(schemes.flatmap(lambda scheme: distributions(scheme.labels)))
def test_delta_is_the_lead_of_the_likeliest_label(probabilities):
    best = max(probabilities, key=probabilities.get)
    lead = min(probabilities[best] - p for name, p in probabilities.items() if name != best)
    assert 0 <= delta_of(probabilities) == lead <= 1


@settings(max_examples=25)
@given(schemes, st.data())
def test_a_chance_is_the_sum_over_the_labels_that_would_fill_the_quota(scheme, data):
    aspect = st.builds(
        PredictedAspect,
        *(st.just(0), st.just(1), distributions(scheme.labels), st.floats(0, 1)),
        categories=distributions(scheme.categories),
    )
    aspects, exact = data.draw(st.lists(aspect, max_size=2)), Counter()

    def outcomes(each):
        real = math.sqrt(each.confidence)
        pairs = product(each.probabilities.items(), each.categories.items() or [(None, 1)])
        return [(None, 1 - real), *((Aspect(0, 1, x, y), real * p * q) for (x, p), (y, q) in pairs)]

    for outcome in product(*map(outcomes, aspects)):
        for name in filled_by(each for each, _ in outcome if each):
            exact[name] += math.prod(chance for _, chance in outcome)
    names = [*exact, "+".join(scheme.labels)] if len(scheme.labels) > 2 else [*exact]
    pool = pool_of(scheme, empty=Prediction(()), post=Prediction(tuple(aspects)))
    assert pool.chances(names)[1] == pytest.approx([exact[x] for x in names], abs=1e-5)


@settings(max_examples=40)
@given(schemes, st.data())
def test_any_quota_can_be_typed_and_is_filled_as_far_as_the_labels_allow(scheme, data):
    labels = data.draw(st.lists(labels_in(scheme), min_size=1, max_size=12))
    filling = {f"post{n}": filled_by(label) for n, label in enumerate(labels)}
    names = st.sampled_from(sorted(set().union(*filling.values())))
    quotas = data.draw(st.dictionaries(names, st.integers(1, 4), min_size=1))
    typed = ", ".join(f"{name.replace('+', ' + ')} = {n}" for name, n in quotas.items())
    assert parse_quotas(typed, Task(TaskKind.JMASA, scheme)) == quotas
    assert with_current_names(quotas, scheme) == quotas
    for name, taken in fill_quotas(filling, quotas, list).items():
        assert taken == [x for x, its in filling.items() if name in its][: quotas[name]]


def test_an_outlook_grows_with_the_labels_and_one_of_another_scheme_is_not_read():
    scheme = Scheme(NAMES)
    found = Prediction((PredictedAspect(0, 1, dict.fromkeys(NAMES, 1 / 12)),))
    outlook = Layout(scheme).outlook_of(found)
    assert len(outlook) < 150
    assert Pool([Candidate("a", Role.TRAIN, "a", 0, outlook)], Scheme()).unscored == ["a"]


def test_a_number_asks_for_each_combination_or_if_they_are_many_for_each_label():
    assert Counter(parse_quotas("16").values()) == {16: 7}
    assert len(parse_quotas(2, Task(TaskKind.JMASA, Scheme(NAMES[:4])))) == 15
    assert [*parse_quotas(2, Task(TaskKind.MASC, Scheme(NAMES)))] == [f"{x}+" for x in NAMES]
    assert [*parse_quotas(2, Task(TaskKind.SENTENCE, Scheme(NAMES)))] == [*NAMES]


def test_names_may_be_spelt_loosely():
    assert parse_quotas("neu=64, POS+negative = 8,none=1,") == {"NEU": 64, "NEG+POS": 8, "NONE": 1}
    typed = "food quality:negative=12,categories=8,SERVICE=3"
    assert parse_quotas(typed, REVIEWS) == dict.fromkeys(CATEGORIES, 8) | {
        "service": 3,
        "FOOD#QUALITY:NEG": 12,
    }
    own = Scheme(NAMES, CATEGORIES)
    found = parse_quotas("VERY_GOOD+ÄRGER=1,NONE=2,none=3,-1=4,1=5", Task(TaskKind.JMASA, own))
    assert found == {"very good+ärger": 1, "NONE": 2, "none": 3, "-1": 4, "1": 5}
    assert parse_quotas("NONE=2", Task(TaskKind.SENTENCE, Scheme(NAMES))) == {"none": 2}
    spelt_out = Task(TaskKind.JMASA, Scheme(("negative", "neutral", "positive")))
    assert parse_quotas("twitter15", spelt_out)["neutral+positive"] == 16


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("HAPPY=3", "not a combination.*FOOD#QUALITY:POS"),
        ("POS=-1", "Cannot read"),
        ("twitter16", "preset"),
        ("POS+NEG=1,NEG+POS=2", "twice"),
        ("0", "no posts"),
        ("price:NEG=1", "not a category.*service"),
        ("service:NEG+=1", "not a combination"),
        ("service:=1", "not a combination"),
        ("service+NEG=1", "not a combination"),
        ("POS+NEG+=1", "not a combination"),
    ],
)
def test_a_bad_quota_names_its_fault(text, cause):
    with pytest.raises(LabelerError, match=cause):
        parse_quotas(text, REVIEWS)


def test_derived_quotas_follow_the_shares_and_keep_what_is_rare():
    counts = {"NEU": 3000, "POS": 1000, "NEG+POS": 5, "NONE": 1, "NEG": 0, "food": 900}
    quotas = derive_quotas(counts, 4006, 140, ["food"])
    assert quotas == {"NEU": 105, "POS": 35, "NEG+POS": 2, "NONE": 1, "food": 2}


def test_stored_quotas_follow_renamed_merged_and_removed_names():
    renamed = {"POS": "good", "NEU": "good", "staff": "service"}
    stored = {"POS": 1, "NEU+POS": 2, "NEG+NEU": 4, "staff:POS": 5, "NEU+": 6, "NONE": 7}
    stored |= {"gone": 1, "gone:NEG": 1}
    found = with_current_names(stored, Scheme(("good", "NEG"), ("service",), renamed=renamed))
    assert found == {"good": 3, "NEG+good": 4, "service:good": 5, "good+": 6, "NONE": 7}


def test_a_post_that_fills_two_quotas_counts_for_both():
    def about(*categories):
        sure = {"POS": 0.0, "NEU": 0.0, "NEG": 1.0}
        return Prediction(tuple(PredictedAspect(0, 0, sure, categories={x: 1}) for x in categories))

    others = {f"food{n}": about(CATEGORIES[0]) for n in range(5)}
    pool = pool_of(REVIEWS.scheme, **others, both=about(*CATEGORIES[:2]))
    short = {"service:NEG": 1, CATEGORIES[0]: 1}
    first, second = rank(pool, 2, Situation(short), list)
    assert first.post_id == "both"
    assert "service:NEG quota" in first.reason
    assert "quota" not in second.reason
    assert pool.forecast({"service:NEG": 1, "service": 1}).labels == 1


def test_a_set_by_category_is_drawn_and_follows_a_rename(tmp_path):
    def row(text, *kinds):
        aspects = [{"start": None, "end": None, "category": x, "sentiment": y} for x, y in kinds]
        return {"id": text, "text": text, "aspects": aspects}

    rows = [row("slow, dear", ("service", "1"), ("price", "2")), row("kind", ("service", "5"))]
    with Project(tmp_path / "reviews") as project:
        project.init(labels=[*"12345"], categories=["service", "price", "food"])
        project.import_files(write_jsonl(tmp_path / "a.jsonl", rows), split="train")
        drawn = project.sample_per_combo("service:1=2,price=1").train
        assert (drawn.members, drawn.short) == ({"slow, dear": "1+2"}, {"service:1": 1})
        project.rename_in_scheme("service", "staff")
        assert project.status().few_shot_set.train.counts == {"staff:1": 1, "price": 1}
        derived = project.sample_per_combo().quotas
        assert derived == {"1+": 1, "2+": 1, "5+": 1, "price": 1, "staff": 2}


def test_named_sets_stand_side_by_side(cli, project, tmp_path):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED), split="train")
    drawn = {
        name: cli("sample", "--per-combo", 2, "--seed", seed, "--name", name, "--json").json
        for seed, name in enumerate(["seed 0", "seed 1"])
    }
    assert drawn["seed 0"]["train"]["posts"] != drawn["seed 1"]["train"]["posts"]
    with Workspace(project.folder).database.read() as connection:
        for name, expected in drawn.items():
            assert sorted(current_set(connection, name).train.members) == expected["train"]["posts"]
    assert "seed 0, seed 1 (current)" in cli("status").out
    assert "cannot be named" in cli("sample", "--per-combo", 2, "--name", "a\nb").err
