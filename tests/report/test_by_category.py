"""Insights, agreement and scores in a team's own scheme."""

import json

import pytest
from support import write_jsonl

from labeler import Project
from labeler.core.posts import Aspect, Post, digest
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Scheme
from labeler.core.tasks import Task, TaskKind
from labeler.models.scoring import Scorer
from labeler.quality.agreement import CategoryAgreement, agreement
from labeler.quality.breakdown import confusion, scores_by_category
from labeler.report.mentions import Mentions
from labeler.store import labels

SCHEME = Scheme(("good", "bad", "none"), ("food", "price", "service"))
TASK = Task(TaskKind.JMASA, SCHEME)
POSTS = 600


def truth(number):
    """Half praise the food, and a third have a complaint about the service that no words name."""
    food = [Aspect(0, 3, "good", "food")] * (number % 2)
    return (*food, *[Aspect(0, 0, "bad", "service")] * (number % 3 == 0))


def predicted(post):
    """It overlooks every second complaint."""
    number = int(post.id)
    found = (x for x in truth(number) if not x.is_implicit or number % 2)
    return Prediction(
        tuple(
            PredictedAspect(
                *x.span,
                {y: 0.9 if y == x.sentiment else 0.05 for y in SCHEME.labels},
                categories={x.category: 0.95},
            )
            for x in found
        )
    )


def label_blind(project, size, label_of=truth):
    project.collect_blind(size)
    revisions = [
        labels.Revision(
            x.post_id, "studio:1", labels.Status.LABEL, label_of(int(x.post_id)), annotator="al"
        )
        for x in project.next_posts(size)
    ]
    with project._workspace.database.write() as connection:
        labels.add_revisions(connection, revisions)


@pytest.fixture
def pool(project, tmp_path, monkeypatch):
    monkeypatch.setattr(Scorer, "predict", lambda _, version, items, *__: map(predicted, items))
    rows = [
        {"id": str(n), "text": f"pie {digest(n)}", "shop": "ab"[n % 4 // 2]} for n in range(POSTS)
    ]
    project.set_scheme(labels=SCHEME.labels, language="en")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    return project


def test_blind_labels_correct_each_categorys_shares(pool, cli):
    pool.set_scheme(categories=SCHEME.categories)
    label_blind(pool, 100)
    found = cli("insights", "--by", "shop", "--read", POSTS, "--json").json
    shares = {(x["group"], x["category"], x["label"]): x for x in found["shares"]}
    assert len(shares) == len(found["shares"]) == 3 * 4 * 3
    for group in (None, "a"):
        for key, share in (
            (("food", "good"), 1 / 2),
            (("service", "bad"), 1 / 3),
            (("price", "bad"), 0),
        ):
            assert shares[group, *key]["low"] <= share <= shares[group, *key]["high"]
    assert shares[None, "service", "bad"]["low"] > 0.2  # the model's own count is 0.17
    assert shares[None, "food", "good"]["high"] - shares[None, "food", "good"]["low"] < 0.06
    mentioned = {x["category"]: x["share"] for x in found["categories"] if x["group"] is None}
    assert mentioned == pytest.approx({"food": 1 / 2, "price": 0, "service": 1 / 3}, abs=0.07)
    assert [x["text"] for x in found["aspects"]["labelled good"]] == ["pie"]
    assert found["aspects"]["labelled bad"] == []
    assert "mention each category, where shop is a" in cli("insights", "--by", "shop").out
    report = cli("report", "--json").json
    assert (report["task"], report["scheme"]["categories"]) == ("jmasa", [*SCHEME.categories])
    assert report["blind"]["by_category"]["food"]["f1"] == 100


def test_labels_from_before_a_category_say_nothing_about_it(pool):
    def without_categories(number):
        return tuple(Aspect(*x.span, x.sentiment) for x in truth(number) if not x.is_implicit)

    def service():
        with Project(pool.folder) as project:
            found = project.insights(read=POSTS)
        return found, next(x for x in found.categories if x.category == "service")

    label_blind(pool, 50, without_categories)
    pool.set_scheme(categories=SCHEME.categories)
    found, share = service()
    assert (found.blind, share.blind, share.basis, share.low) == (50, 0, "model", None)
    assert "having an aspect with none: 50." in " ".join(found.notes)
    label_blind(pool, 50)
    _, share = service()
    assert (share.blind, share.basis) == (50, "corrected")
    assert share.low < 1 / 3 < share.high


def test_a_file_that_is_imported_again_with_its_categories_is_counted_exactly(project, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("Good pie####[('pie', 'dish', 'positive')]\nWe sat####[]\n")
    project.import_files(path)
    project.set_scheme(categories=["dish"])
    assert [project.import_files(path).labels_added for _ in range(2)] == [2, 0]
    [share] = project.insights().categories
    assert (share.share, share.basis) == (0.5, "counted")


@pytest.mark.parametrize(
    ("names", "titles"),
    [
        ("Positive,Negative,mixed", {"praised": 1, "criticised": 1}),
        ("very negative,negative,neutral,positive,very positive", {"praised": 2, "criticised": 2}),
        ("positive,not positive", {"labelled positive": 1, "labelled not positive": 1}),
        ("1,2", {"labelled 1": 1, "labelled 2": 1}),
    ],
)
def test_praise_is_claimed_only_where_the_labels_spell_it(names, titles):
    mentions = Mentions(Task(TaskKind.JMASA, Scheme(tuple(names.split(",")))))
    posts = {x: Post(x, "Pie", aspects=(Aspect(0, 3, x),)) for x in names.split(",")}
    for post in posts.values():
        mentions.add_label(post)
    assert {title: x[0].posts for title, x in mentions.lists(posts).items()} == titles


def aspects(*given):
    """From JSON, so that equal names are not one object."""
    return tuple(Aspect(*json.loads(json.dumps(each))) for each in given)


def test_agreement_on_categories_worked_by_hand():
    posts = [
        {
            "a": aspects((0, 3, "good", "food"), (0, 3, "bad", "price"), (0, 0, "bad", "service")),
            "b": aspects((0, 3, "good", "food"), (0, 0, "good", "service")),
        },
        {"a": aspects((0, 3, "good", "food")), "b": aspects((0, 3, "good"))},
    ]
    found = agreement(posts, TASK)
    assert (found.span_f1, found.sentiment, found.category_f1) == (100, 66.67, 80)
    assert found.by_category == {
        "food": CategoryAgreement(1, 100, 100),
        "price": CategoryAgreement(1, 0, None),
        "service": CategoryAgreement(1, 100, 0),
    }


def test_a_models_errors_by_category_and_by_label():
    guess = aspects((0, 3, "good", "food"), (0, 0, "none", "service"), (0, 0, "bad", "price"))
    label = aspects((0, 3, "good", "food"), (0, 0, "bad", "service"))
    pairs = [(label, guess), (aspects((0, 3, "bad")), guess)]
    found = scores_by_category(pairs, TASK)
    assert {x: (y.posts, y.f1) for x, y in found.items()} == {
        "food": (1, 100),
        "price": (1, 0),
        "service": (1, 0),
    }
    assert confusion(pairs, TASK) == {
        "good": {"good": 1},
        "bad": {"none": 1, "good": 1},
        "NONE": {"bad": 1},
    }
