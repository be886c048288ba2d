"""The advice to stop, what `status` says of quotas, and the checks that halve the errors."""

from dataclasses import replace

import pytest
from support import LABELLED, PLACES, pool, post, record, write_jsonl

from labeler.core.metrics import score
from labeler.core.picks import Order
from labeler.core.posts import Aspect, Post
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Sentiment
from labeler.core.stopping import Retrain, trend_of
from labeler.core.tasks import Task
from labeler.models import retrain
from labeler.simulation.effort import checks_to_halve
from labeler.store import models, predictions
from labeler.store.trend import save_trend

RIGHT, WRONG = (Aspect(0, 1, Sentiment.POS),), (Aspect(0, 1, Sentiment.NEG),)
TRUTH = {str(n): RIGHT for n in range(400)}


def retrained(labels, right, dev=400):
    return Retrain(labels, {str(n): RIGHT if n in right else WRONG for n in range(dev)})


def trend(*retrains, task=Task.JMASA):
    return trend_of(retrains, TRUTH, task)


def sure_of(sentiment, chance=1.0):
    odds = {x: chance if x == sentiment else (1 - chance) / 2 for x in Sentiment}
    return Prediction((PredictedAspect(0, 1, odds),))


def test_a_dev_set_that_grows_harder_does_not_hide_a_gain():
    # On the dev posts of its day, each model scores 50.
    found = trend(
        retrained(100, range(50), 100),
        retrained(200, range(70), 140),
        retrained(400, range(90), 180),
    )
    assert (found.gain, found.posts, found.is_flat) == (20, 100, False)


def test_the_same_gain_is_flat_only_if_the_models_agree_on_the_posts():
    steady = trend(*(retrained(100 << n, range(200)) for n in range(3)))
    noisy = trend(*(retrained(100 << n, range(100 * n, 200 + 100 * n)) for n in range(3)))
    assert (steady.gain, steady.is_flat, noisy.gain, noisy.is_flat) == (0, True, 0, False)
    assert 0 < steady.margin < noisy.margin


def test_no_trend_is_given_on_too_little():
    assert trend(retrained(100, ()), retrained(400, ())) is None
    assert trend(*(retrained(n, ()) for n in (100, 120, 140, 160))) is None
    assert trend(retrained(100, (), 29), retrained(200, ()), retrained(300, ())) is None


def test_only_the_last_two_doublings_count_and_mate_ignores_sentiments():
    curve = [retrained(25 << n, range(min(100 * n, 200))) for n in range(5)]
    assert (trend(*curve).from_labels, trend(*curve).gain) == (100, 0)
    assert trend(*curve[:3]).gain == 25
    assert trend(*curve[:3], task=Task.MATE).gain == 0


def test_a_rejected_model_adds_only_what_the_serving_one_says(trained, tmp_path, monkeypatch):
    dev = [record(f"you love [{place}+] too", split="dev") for place in PLACES]
    trained.import_files(write_jsonl(tmp_path / "dev.jsonl", dev))
    train, saved = retrain._train, []
    monkeypatch.setattr(retrain, "_train", lambda *given: replace(train(*given), f1=-1))
    monkeypatch.setattr("labeler.models.trend.save_trend", lambda *given: saved.append(given))
    assert not trained.retrain(quick=True).model.active
    [(_, version, posts, found, _)] = saved
    with trained._workspace.database.read() as connection:
        by_first = predictions.stored_predictions(connection, 1, (x.id for x in posts))
    assert (version, len(posts), found) == (2, 6, [by_first[x.id] for x in posts])


def test_status_says_when_to_stop(cli, project, tmp_path):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED + pool(5)), split="train")
    dev = [Post(str(n), "a", aspects=RIGHT) for n in range(200)]
    with project._workspace.database.write() as connection:
        for size, right in ((100, 120), (200, 121), (400, 122)):
            facts = {"by_loop": True, "last_revision_id": 1, "settings": {}, "seconds": 1}
            version = models.add_model(connection, revision_ids=[1] * size, **facts)
            found = [sure_of("POS" if n < right else "NEG") for n in range(200)]
            save_trend(connection, version, dev, found, Task.JMASA)
    project.sample_per_combo("POS=7")
    assert "but quotas are open" in cli("status").out
    project.sample_per_combo("POS=6")
    advice = cli("status").out
    assert "You can stop" in advice
    assert "From 100 to 400 labels, a doubling added 0.5 ±" in advice


def test_a_quota_that_was_given_up_is_never_no_labels_away(cli, trained, tmp_path):
    texts = [{"text": f"{x} love {y}"} for x in ("i", "you", "they", "all") for y in PLACES]
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", texts), split="train")
    trained.next_posts(1)
    for quota, ending in (("POS=6", "or lower the quota"), ("POS=9", "for the others")):
        trained.sample_per_combo(f"{quota},NEG+NEU+POS=30")
        assert cli("status").out.splitlines()[-1].endswith(ending)


def test_posts_without_aspects_do_not_narrow_the_interval_of_f1():
    pairs = [(RIGHT, RIGHT), (RIGHT, WRONG)] * 50
    assert score([*pairs, *[((), ())] * 300]).bounds == pytest.approx((40.38, 59.62))


def test_checks_to_halve_the_errors():
    posts = [post(f"[a+] word{n}") for n in range(10)]
    found = [sure_of("POS", 0.9)] * 5 + [sure_of("NEG", 0.6)] * 4 + [sure_of("POS", 0.5)]
    checks = {order: checks_to_halve(posts, found, order, Task.JMASA) for order in Order}
    assert (checks["guided"], checks["delta"], checks["random"]) == (3, 3, 5)
    assert checks_to_halve(posts, found, Order.GUIDED, Task.MATE) is None
