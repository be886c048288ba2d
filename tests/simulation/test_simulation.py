"""`simulate`, and what `status` and `sample` estimate."""

from dataclasses import replace

import pytest
from support import LABELLED, PATTERNS, PLACES, pool, record, write_jsonl

from labeler import Aspect, Project, Role, Sentiment
from labeler.backends.teachers.panel import Teachers
from labeler.core.posts import text_key
from labeler.core.predictions import Prediction
from labeler.models import retrain
from labeler.simulation import replay
from labeler.simulation.effort import edits_between, labels_to_reach

POS, NEU, NEG = Sentiment
PILOT = [record(f"{PATTERNS[n % 4].format('Rome')} x{n} y{n}", id=f"p{n}") for n in range(120)]


@pytest.fixture(autouse=True)
def frequent_retrains(monkeypatch):
    monkeypatch.setenv("LABELER_LOOP__RETRAIN_EVERY", "5")
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "2")


@pytest.fixture
def pilot(tmp_path):
    return write_jsonl(tmp_path / "pilot.jsonl", PILOT)


@pytest.fixture
def answered(monkeypatch):
    """The ids of the posts that the simulated annotator is asked about, in order."""
    asked, add = [], replay.labels.add_revisions

    def spy(connection, revisions):
        asked.extend(each.post_id for each in revisions)
        add(connection, revisions)

    monkeypatch.setattr(replay.labels, "add_revisions", spy)
    return asked


def test_it_compares_the_strategies_and_imports_nothing(cli, project, pilot):
    options = ["--per-combo", "POS=2,NEG+POS=3,NEG+NEU=1", "--fast", "--seeds", 2, "--budget", 10]
    result = cli("simulate", pilot, *options, "--json")
    assert list(result.json["strategies"]) == ["guided", "delta", "random"]
    assert result.json["unfillable"] == {"NEG+NEU": 0}
    assert "NEG+NEU quota is not counted" in result.err
    for effort in result.json["strategies"].values():
        assert [spent >= 5 for spent in effort["labels_to_quota"]] == [True, True]
        assert [[labels for labels, _ in curve] for curve in effort["curves"]] == [[0, 5, 10]] * 2
        assert 1 <= effort["edits_per_post_unaided"] <= 2
    assert "guided" in (project.folder / "simulation.svg").read_text()
    assert "Labels to fill the quotas" in cli("simulate", pilot, *options).out
    assert (project.status().posts, project.models()) == (0, [])


def test_hidden_labels_do_not_change_the_order(project, pilot, tmp_path, answered):
    options = {"quota": "POS=1", "seeds": 1, "strategies": ["guided"], "budget": 15, "fast": True}
    project.simulate(pilot, **options)
    first = answered.copy()
    answered.clear()
    # A simulation numbers the posts by their place in the file.
    others = [x if str(n) in first else x | {"aspects": []} for n, x in enumerate(PILOT)]
    project.simulate(write_jsonl(tmp_path / "other.jsonl", others), **options)
    assert answered == first


def test_dev_and_test_posts_never_reach_training(project, tmp_path, monkeypatch):
    seen, train = [], retrain._train

    def spy(scorer, settings, recipe, data, *more):
        seen.append((recipe, data))
        return train(scorer, settings, recipe, data, *more)

    monkeypatch.setattr(retrain, "_train", spy)
    # So that the first GMP comes early, and serves.
    monkeypatch.setenv("LABELER_LOOP__MIN_DEV_POSTS", "1")
    monkeypatch.setattr(Teachers, "predict", lambda _, items: [Prediction(())] * len(items))
    roles = [x | {"split": ("train", "train", "dev", "test")[n // 30]} for n, x in enumerate(PILOT)]
    retweets = [record(f"RT @a: {x['text']}", split="train") for x in PILOT[60:]]
    file = write_jsonl(tmp_path / "a.jsonl", retweets + roles)
    project.simulate(file, quota={}, seeds=1, strategies=["guided"], budget=16)
    assert [recipe for recipe, _ in seen] == ["full", "full", "quick"]
    for _, data in seen:
        learnt = data.labelled + data.pool
        assert {text_key(x.text) for x in learnt} == {text_key(x["text"]) for x in PILOT[:60]}
        assert {x.role for x in learnt} == {Role.TRAIN}
        assert all(post.aspects is None for post in data.pool)


def test_an_interrupted_simulation_resumes_to_the_same_result(project, pilot, tmp_path, answered):
    options = {"seeds": 1, "strategies": ["guided"], "budget": 15, "fast": True, "quota": 1}
    (tmp_path / "other").mkdir()
    (tmp_path / "other/labeler.toml").write_text((project.folder / "labeler.toml").read_text())
    with Project(tmp_path / "other") as other:
        expected, asked = other.simulate(pilot, **options), answered.copy()
    answered.clear()

    def interrupt(*_):
        if len(answered) > 8:
            raise KeyboardInterrupt

    with Project(project.folder, progress=interrupt) as stopped, pytest.raises(KeyboardInterrupt):
        stopped.simulate(pilot, **options)
    assert len(answered) < len(asked)
    assert project.simulate(pilot, **options) == expected
    assert answered == asked


@pytest.mark.parametrize("task", ["mate", "masc"])
def test_other_tasks_are_simulated_until_the_file_runs_out(cli, tmp_path, monkeypatch, task):
    monkeypatch.setenv("LABELER_TASK", task)
    file = write_jsonl(tmp_path / "a.jsonl", PILOT[:20])
    result = cli("simulate", file, "--fast", "--seeds", 1, "--strategies", "guided", "--json").json
    assert result["strategies"]["guided"]["curves"][0][-1][0] == result["train_posts"]


@pytest.mark.parametrize(
    ("records", "options", "cause"),
    [
        (pool(5), [], "no labelled posts"),
        (PILOT[:1], [], "too few"),
        (PILOT, ["--strategies", "best"], "guided, delta, random"),
        (PILOT, ["16", "--no-quotas"], "either"),
    ],
)
def test_a_mistake_is_named(cli, tmp_path, records, options, cause):
    assert cause in cli("simulate", write_jsonl(tmp_path / "a.jsonl", records), *options).err


def test_edits_are_counted_by_span():
    wanted = [Aspect(0, 1, POS), Aspect(2, 3, NEG), Aspect(4, 5, NEU)]
    shown = [wanted[0], replace(wanted[1], sentiment=POS), Aspect(6, 7, NEU)]
    assert [edits_between(x, wanted) for x in (shown, (), wanted)] == [3, 3, 0]


def test_one_lucky_model_does_not_reach_a_score():
    curve = [(0, 40), (25, 61), (50, 49), (75, 65)]
    assert [labels_to_reach(curve, goal) for goal in (30, 60, 70)] == [0, 62, None]


def test_bare_per_combo_estimates_the_shares_of_an_unlabelled_pool(cli, project, tmp_path):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", pool(40)))
    found = cli("sample", "--per-combo", "--json").json
    assert sum(found["quotas"].values()) == pytest.approx(40, abs=4)
    assert found["train"]["short"] == found["quotas"]


def test_status_forecasts_the_labels_and_names_a_hopeless_quota(cli, trained, tmp_path):
    texts = [{"text": f"{x} love {y}"} for x in ("i", "you", "they", "all") for y in PLACES]
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", texts), split="train")
    trained.sample_per_combo("POS=9,NEG+NEU+POS=30")
    assert cli("status", "--json").json["forecast"] is None
    trained.next_posts(1)
    status = cli("status", "--json").json
    assert list(status["forecast"]["given_up"]) == ["NEG+NEU+POS"]
    assert 3 <= status["forecast"]["labels"] <= 10
    assert not status["can_stop"]
    assert "given up" in cli("status").out


def test_near_duplicates_cannot_fill_a_quota(project, tmp_path):
    text = "we love [Paris+] in the spring when all its trees are green"
    copies = [record(each) for each in (text, f"RT @sam: {text}", f"wow {text}")]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", copies[:2]), split="train")
    assert project.sample_per_combo("POS=3").train.short == {"POS": 2}
    project.import_files(write_jsonl(tmp_path / "b.jsonl", copies + LABELLED[:1]), split="train")
    assert project.status().few_shot_set.train.short == {"POS": 1}
