import random
from itertools import islice

import numpy as np
import pytest
from mock_endpoint import completion, mock_endpoint
from support import record, write_jsonl

from labeler.core.groups import grouping
from labeler.core.posts import Aspect, Role, digest
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Sentiment
from labeler.core.tasks import UNDECIDED
from labeler.models.scoring import Scorer
from labeler.store import labels

PLACES = ["Oslo", "Oslo", "Rome"]
MARKS = {"love": "+", "hate": "-", "saw": "="}


def corpus(size, month="2024-03", start=0):
    """Half of the posts are positive, and a quarter are negative."""
    verbs, chance = ["love", "love", "hate", "saw"], random.Random(start)
    return [
        record(
            f"we {verbs[n % 4]} [{chance.choice(PLACES)}{MARKS[verbs[n % 4]]}] {digest(n)}",
            id=str(n),
            date=f"{month}-{n % 28 + 1:02}T10:00:00Z",
            shop="rare" if n % 50 == 0 else "usual",
        )
        for n in range(start, start + size)
    ]


class Team:
    """A project whose model takes every second negative post for a neutral one."""

    def __init__(self, project, tmp_path):
        self.project, self._file, self.truth = project, tmp_path / "posts.jsonl", {}

    def add(self, rows, unlabelled=True, **options):
        self.truth |= {row["id"]: row["aspects"] for row in rows}
        self.project.import_files(write_jsonl(self._file, rows), unlabelled=unlabelled, **options)

    def label(self, post_ids, shown=None):
        def label_of(post_id):
            return tuple(Aspect(x["start"], x["end"], x["sentiment"]) for x in self.truth[post_id])

        revisions = [
            labels.Revision(
                x, "studio:1", labels.Status.LABEL, label_of(x), annotator="al", shown=shown
            )
            for x in post_ids
        ]
        with self.project._workspace.database.write() as connection:
            labels.add_revisions(connection, revisions)

    def label_blind(self, size, shown=None):
        assert self.project.collect_blind(size) == size
        picks = self.project.next_posts(size)
        assert all(pick.blind for pick in picks)
        self.label((pick.post_id for pick in picks), shown)

    def unlabelled(self, role):
        return [x for x in self.project.posts() if x.role is role and x.aspects is None]


def biased(post):
    _, verb, place, *_ = post.text.split()
    said = {"love": "POS", "hate": "NEG" if int(post.id) % 8 == 2 else "NEU", "saw": "NEU"}[verb]
    chances = {x: 0.9 if x == said else 0.05 for x in Sentiment}
    start = post.text.index(place)
    return Prediction((PredictedAspect(start, start + len(place), chances),))


@pytest.fixture
def team(project, tmp_path, monkeypatch):
    monkeypatch.setattr(Scorer, "predict", lambda _, version, items, *__: map(biased, items))
    made = Team(project, tmp_path)
    made.add(corpus(1000))
    return made


def negative(found, group=None):
    return next(x for x in found.groups[group] if x.label == "NEG")


def test_blind_labels_correct_the_models_count_whatever_the_queue_chose(team, cli):
    before = team.project.insights(read=1000)
    assert negative(before).share == pytest.approx(0.125, abs=0.02)
    assert (negative(before).basis, negative(before).low, before.accuracy) == ("model", None, None)
    assert "--collect" in " ".join(before.notes)

    team.label_blind(120)
    team.label(
        islice((x.id for x in team.unlabelled(Role.TRAIN) if biased(x).combination == "NEG"), 60)
    )
    found = cli("insights", "--read", 1000, "--json").json
    shares = {x["label"]: x for x in found["shares"]}
    for label, truth in (("POS", 0.5), ("NEU", 0.25), ("NEG", 0.25)):
        assert shares[label]["low"] < truth < shares[label]["high"]
        assert (shares[label]["group"], shares[label]["category"]) == (None, None)
    assert shares["NEG"]["low"] > 0.15
    assert shares["POS"]["high"] - shares["POS"]["low"] < 0.07  # from the labels alone, 0.17
    assert sum(x["share"] for x in shares.values()) == pytest.approx(1, abs=0.001)

    wrong = sum(x.aspects is None and int(x.id) % 8 == 6 for x in team.project.posts())
    accuracy = cli("status", "--json").json["accuracy"]
    assert accuracy["right"] == pytest.approx(1 - wrong / 1000, abs=0.06)
    assert accuracy["low"] < accuracy["right"] < accuracy["high"] < 0.97
    assert (accuracy["blind"], accuracy["checks"]) == (120, 100)
    assert "Checking 100 more would add about" in cli("status").out


def test_reading_less_of_the_pool_widens_the_interval(team):
    team.label_blind(100)
    part, whole = (team.project.insights(read=n).groups[None][0] for n in (40, 1000))
    assert part.low < 0.5 < part.high
    assert part.high - part.low > 2 * (whole.high - whole.low)


def test_later_posts_need_blind_labels_of_their_own(team, cli):
    team.label_blind(60)
    assert team.project.insights().blind == 60
    team.add(corpus(600, "2024-04", start=1000))
    found = team.project.insights(by="date")
    assert (found.blind, [*found.groups]) == (0, [None, "2024-03", "2024-04"])
    assert "before the last import" in " ".join(found.notes)

    team.label_blind(70)
    found = team.project.insights(by="date")
    assert found.blind == 130
    assert negative(found, "2024-04").low < 0.25 < negative(found, "2024-04").high
    assert "(" in next(
        x for x in cli("insights", "--by", "date").out.splitlines() if "2024-04" in x
    )


def test_a_small_group_gets_no_interval_and_says_what_is_assumed(team):
    team.label_blind(100)
    found = team.project.insights(by="shop", read=1000)
    rare = negative(found, "rare")
    assert (rare.posts, rare.basis, rare.low, rare.high) == (20, "borrowed", None, None)
    assert negative(found, "usual").basis == "corrected"
    assert "errs there as it does overall" in " ".join(found.notes)


def test_chosen_dev_labels_are_not_taken_for_a_random_draw(team):
    complaints = [row for row in corpus(1000) if "hate" in row["text"]]
    team.add(complaints, unlabelled=False)
    team.add([row for row in corpus(400, start=1000) if "hate" in row["text"]], False, split="dev")
    found = team.project.insights()
    assert (found.blind, negative(found).low) == (0, None)
    assert team.project.insights(random_dev=True).blind > 100

    team.label_blind(50)
    found = team.project.insights(read=1000)
    assert found.blind == 50
    assert negative(found).low - 1e-3 <= 350 / 1100 <= negative(found).high < 0.39


def test_a_random_draw_counts_when_its_labels_come_from_a_file(team):
    team.project.collect_blind(40)
    drawn = {pick.post_id for pick in team.project.next_posts(40)}
    team.add([row for row in corpus(1000) if row["id"] in drawn], unlabelled=False)
    assert team.project.insights().blind == 40


@pytest.mark.parametrize(("label", "blind"), [("POS", 0), (UNDECIDED, 30)])
def test_a_label_made_over_a_suggestion_is_not_blind(team, label, blind):
    team.label_blind(30, shown={"result": [{"value": {"labels": [label]}}]})
    assert team.project.insights().blind == blind


def test_dev_posts_that_a_file_named_are_used_only_if_the_user_vouches(team, cli):
    team.add(corpus(500, start=1000), split="train")
    team.label_blind(40)
    refused = cli("insights", "--json").json
    assert (refused["blind"], refused["accuracy"]) == (0, None)
    assert "came with their roles" in " ".join(refused["notes"])
    assert cli("insights", "--json", "--random-dev").json["blind"] == 40


def test_a_flood_of_near_copies_that_no_blind_label_tells_of_gives_no_interval(team):
    words = "the very same long advertisement from a bot that posts it all day with a number"
    team.add([record(f"we hate [Rome-] {words} {n}", id=str(n)) for n in range(1000, 1200)])
    team.label_blind(40)
    assert team.project.insights().blind == 0


def test_another_seed_starts_the_draw_elsewhere(team, monkeypatch):
    monkeypatch.setenv("LABELER_QUEUE__SEED", "7")
    monkeypatch.setattr("labeler.report.accuracy._SAMPLE_POSTS", 800)
    team.project.close()
    team.label_blind(50)
    found = team.project.insights()
    assert found.blind == found.accuracy.blind == 50
    assert team.project.next_posts(1)[0].blind is False


def test_praise_and_criticism_come_with_examples_but_none_from_a_held_out_post(team, cli):
    own = next(x for x in team.unlabelled(Role.TRAIN) if "hate Rome" in x.text)
    team.label([own.id])
    found = team.project.insights(read=1000).aspects
    train = [x.text for x in team.unlabelled(Role.TRAIN)]
    oslo = found["praised"][0]
    counts = [sum(words in text for text in train) for words in ("love Oslo", "Oslo")]
    assert (oslo.text, [oslo.posts, oslo.of]) == ("oslo", counts)
    first, second = next(x for x in found["criticised"] if x.text == "rome").examples
    assert (first.id, first.source, second.source) == (own.id, "person", "model")
    assert first.before + first.aspect + first.after == own.text
    assert "we hate [Rome]" in cli("insights").out


def test_a_column_that_is_missing_or_has_many_values(team, cli):
    assert "Choose from date, shop." in cli("insights", "--by", "shops").err
    team.add([row | {"user": f"\x1b[2J{row['id']}"} for row in corpus(100)])
    result = cli("insights", "--by", "user")
    assert "user has 100 values" in result.err
    assert "(other)" in result.out
    assert "(blank)" in result.out
    assert "\x1b" not in result.out


def test_a_corpus_with_every_label_is_counted_exactly(trained):
    share = negative(trained.insights())
    assert (share.basis, share.share, share.low, share.high) == (
        "counted",
        *[round(12 / 28, 4)] * 3,
    )


@pytest.mark.parametrize(
    ("task", "labels", "lists"),
    [
        ("jmasa", 3, ["praised", "criticised"]),
        ("masc", 3, ["praised", "criticised"]),
        ("mate", 1, ["mentioned"]),
        ("sentence", 3, []),
    ],
)
def test_each_task_works_while_the_teachers_serve(
    project, tmp_path, monkeypatch, task, labels, lists
):
    monkeypatch.setenv("LABELER_TASK", task)
    monkeypatch.setenv("LABELER_QUEUE__HEAD", "20")
    monkeypatch.setenv("LABELER_TEACHERS__POOL_SIZE", "25")
    team, rows = Team(project, tmp_path), corpus(150)
    if task == "sentence":
        for row in rows:
            row["aspects"][0] |= {"start": 0, "end": len(row["text"]), "text": row["text"]}
    team.add(rows)
    team.label_blind(21)
    found = project.insights()
    assert (found.model, found.read, found.blind, [*found.aspects]) == ("teachers", 25, 21, lists)
    assert [x.low <= x.share <= x.high for x in found.shares] == [True] * labels
    assert found.accuracy.low < found.accuracy.high


def test_a_chat_model_helps_with_the_blind_posts_as_with_the_others(team, monkeypatch):
    team.label_blind(20)
    with mock_endpoint() as llm:
        llm.answer = lambda _: completion('{"aspects": []}')
        monkeypatch.setenv("LABELER_TEACHERS__URL", llm.url)
        monkeypatch.setenv("LABELER_TEACHERS__LLM", "chatty")
        team.project.close()
        assert team.project.insights(read=5).blind == 20
        assert len(llm.requests) == 25


def test_without_a_model_the_blind_labels_stand_alone(project, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    assert "no posts yet" in cli("insights").err
    team = Team(project, tmp_path)
    team.add(corpus(400))
    assert negative(project.insights()).share is None
    team.label_blind(60)
    complaints = sum("hate" in x.text for x in project.posts() if x.aspects)
    share = negative(project.insights())
    assert share.low < share.share == round(complaints / 60, 4) < share.high
    assert cli("insights", "--collect", 999, "--json").json == {
        "queued": len(team.unlabelled(Role.DEV))
    }


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("day", ["2024-03-04", "2024/3/31 10:00", "2023-12-01T00:00:00+01:00"]),
        ("x", ["Mon Mar 04 10:00:00 +0000 2024", "March 4, 2024", "Fri, 1 Dec 2023 10:00 GMT"]),
        ("x", ["04.03.2024", "31.03.2024", "01.12.2023"]),
        ("Date", ["3/4/24 9:05", "3/31/24", "12/1/23"]),
        ("created_utc", ["1709546400", "1709546400123", "1701432000.0"]),
    ],
)
def test_dates_go_by_month(column, values):
    found = grouping(column, dict.fromkeys(values, 1))
    assert [*found.group_of.values()] == ["2024-03", "2024-03", "2023-12"]
    assert found.names == ["2023-12", "2024-03"]


@pytest.mark.parametrize(
    "value", ["1709546400", "1.2.10", "Marriott 2024", "2024-13-01", "03/04/2024"]
)
def test_what_may_be_no_date_stays_as_it_is(value):
    found = grouping("version", {value: 1})
    assert (found.names, found.are_dates) == ([value], False)
    assert ("day or the month first" in (found.note or "")) == ("/" in value)


def test_intervals_cover_the_truth_when_the_queue_has_taken_the_hard_posts():
    from labeler.core.blind_draw import Corpus, blind_draw
    from labeler.core.shares import Estimator, Guesses

    chance, size, covered = np.random.default_rng(0), 1000, 0
    texts, nothing = np.arange(size, dtype=np.uint64), np.zeros(size, int)
    for _ in range(300):
        chances, is_dev = chance.beta(0.4, 0.8, (size, 1)), chance.random(size) < 0.2
        doubts = 0.5 - abs(chances[:, 0] - 0.5)
        # Where the model is unsure, it is also far too low.
        truth = chance.random((size, 1)) < chances + 0.5 * (doubts[:, None] > 0.15)
        is_labelled = np.where(is_dev, is_dev.cumsum() <= 100, doubts > 0.15)
        corpus = Corpus(texts, is_labelled, ~is_dev, is_dev, is_dev, nothing > 0, nothing, nothing)
        guesses, blind = (
            Guesses(~is_dev & ~is_labelled, chances, chances, doubts),
            blind_draw(corpus),
        )
        found = Estimator(corpus, truth, guesses, blind, truth[blind]).of(np.arange(size))
        covered += found.lows[0] <= truth.mean() <= found.highs[0]
    assert 0.92 <= covered / 300 < 1
