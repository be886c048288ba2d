"""The serving teachers learn from every label, with no retrain."""

import logging

import pytest
from fake_studio import connect_fake, marking
from support import LABELLED, PLACES, pool, record, write_jsonl

from labeler import Post, Project
from labeler.backends.teachers.t5 import T5Reader
from labeler.core.posts import digest
from labeler.loop.turn import Loop
from labeler.models.pool_scores import score_pool, teachers_backlog
from labeler.models.scoring import Scorer
from labeler.models.versions import damage, is_retrain_due
from labeler.queue.estimates import keep_quotas_revised, revise_quotas
from labeler.queue.few_shot import current_set
from labeler.store import features, tables
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

DAYS = [record(f"we love {place} [day-] {n}", split="train") for n, place in enumerate(PLACES)]
DEV = [record(f"we love [{place}+] we", split="dev") for place in PLACES]


@pytest.fixture(autouse=True)
def no_contexts(monkeypatch):
    monkeypatch.setenv("LABELER_CONTEXT__ENABLED", "false")


def add(project, records, **options):
    project.import_files(write_jsonl(project.folder / "in.jsonl", records), **options)


def marks(project, text):
    [(_, found)] = project.predict([Post("", text)])
    return [(text[slice(*each.span)], each.sentiment) for each in found.aspects]


def test_predict_and_evaluate_use_the_labels(project):
    assert [word for word, _ in marks(project, "we love Oslo day 9")] == ["Oslo"]
    add(project, DAYS)
    assert marks(project, "we love Oslo day 9") == [("day", "NEG")]
    result = project.evaluate(project.folder / "in.jsonl")
    assert (result.model, result.scores.f1, result.seen_in_training) == ("teachers", 100, 6)
    assert project.models() == []


def test_suggestions_on_the_pool_teach_for_other_posts_until_they_are_undone(project):
    answers = [record(f"we love {x} [day-] {n}", split="train") for x in PLACES for n in range(4)]
    add(project, answers, unlabelled=True)
    scorer = Scorer(Workspace(project.folder))

    def marked():
        [found] = scorer.predict(TEACHERS, [Post("", "we love Oslo day 9")])
        return found.spans

    assert marked() == ((8, 12),)
    add(project, answers, as_suggestions=True)
    assert marked() == ((13, 16),)
    project.undo_import(2)
    assert marked() == ((8, 12),)


def test_dev_labels_teach_nothing(project):
    add(project, [each | {"split": "dev"} for each in DAYS])
    assert [word for word, _ in marks(project, "we love Oslo day 9")] == ["Oslo"]


def test_the_kind_of_aspect_is_said_once(project, caplog):
    with caplog.at_level(logging.INFO, "labeler"):
        for _ in range(2):
            marks(project, "we love Oslo")
    said = [each for each in caplog.messages if "aspects are" in each]
    assert said == ['Going by the setting scheme.aspects, aspects are names, such as "Paris".']


def test_labels_change_the_next_posts_marks_in_one_turn(project, monkeypatch):
    monkeypatch.setenv("LABELER_QUEUE__ORDER", "random")
    add(project, pool(30))
    studio, workspace = connect_fake(project, monkeypatch), Workspace(project.folder)
    loop, ann = Loop(workspace, Scorer(workspace)), studio.annotator()

    def shown():
        [prediction] = ann.next_task().predictions
        return [each["value"]["text"] for each in prediction["result"]]

    loop.turn(studio)
    assert "day" not in shown()
    for _ in range(6):
        task = ann.next_task()
        start = task.data["text"].index("day")
        ann.submit(task.id, marking("NEG", start, start + 3))
    loop.turn(studio)
    assert shown() == ["day"]


def test_the_first_queue_does_not_wait_for_imported_labels_to_be_read(project, monkeypatch):
    add(project, LABELLED + pool(30), split="train")
    studio, workspace = connect_fake(project, monkeypatch), Workspace(project.folder)
    marks(project, "good night")  # the starter set is read now, if it ever has to be
    asked, read = [], T5Reader.read
    monkeypatch.setattr(T5Reader, "read", lambda x, new: read(x, asked.extend(new) or new))
    scorer = Scorer(workspace)
    loop = Loop(workspace, scorer)
    loop.turn(studio)
    assert asked
    assert all(" day " in question.text for question in asked)
    for _ in range(2):
        loop.turn(studio)
    assert scorer.taught_by(TEACHERS) == Scorer(workspace).taught_by(TEACHERS)


def test_one_more_label_rescores_the_head_and_many_more_rescore_the_rest(project, monkeypatch):
    monkeypatch.setenv("LABELER_QUEUE__HEAD", "10")
    monkeypatch.setenv("LABELER_TEACHERS__POOL_SIZE", "25")
    add(project, LABELLED[:12] + pool(40), split="train")
    workspace = Workspace(project.folder)
    scorer = Scorer(workspace)

    def due():
        return [*map(len, teachers_backlog(workspace, scorer.taught_by(TEACHERS)))]

    assert due() == [0, 10, 15]
    score_pool(workspace, scorer, TEACHERS, beyond_head=True)
    assert due() == [0, 0, 0]
    add(project, LABELLED[12:13], split="train")
    assert due() == [0, 10, 0]
    add(project, LABELLED[13:], split="train")
    assert due() == [0, 10, 15]


def test_the_loops_first_gmp_waits_until_it_can_be_measured(project, monkeypatch):
    add(project, LABELLED, split="train")
    add(project, DEV[:4])
    assert not is_retrain_due(Workspace(project.folder))
    with monkeypatch.context() as patch:
        patch.setenv("LABELER_TEACHERS__ENABLED", "false")
        assert is_retrain_due(Workspace(project.folder))
    add(project, DEV[4:])
    assert is_retrain_due(Workspace(project.folder))


def test_derived_quotas_follow_the_labels_and_given_ones_do_not(project):
    add(project, pool(60))
    workspace = Workspace(project.folder)
    first = project.sample_per_combo()
    keep_quotas_revised(workspace, first)

    def revised():
        project.next_posts(1)
        revise_quotas(workspace)
        with workspace.database.read() as connection:
            return current_set(connection).quotas

    add(project, DAYS)
    assert revised() == first.quotas
    add(project, [record(f"we hate {x} [day-] 99", split="train") for x in PLACES])
    assert revised()["NEG"] > max(50, first.quotas.get("NEG", 0))
    project.sample_per_combo("POS=40")
    add(project, LABELLED, split="train")
    assert revised() == {"POS": 40}


def test_dev_posts_that_the_serving_model_learnt_do_not_count_for_it(trained, monkeypatch):
    monkeypatch.setenv("LABELER_TRAINING__EPOCHS", "1")
    learnt = [record(f"we hate [{place}-]", id=f"dev-{place}", split="dev") for place in PLACES]
    add(trained, learnt + [record(f"they love [{x}+] so", split="dev") for x in PLACES[:4]])
    with monkeypatch.context() as patch:
        patch.setenv("LABELER_LOOP__MIN_DEV_POSTS", "4")
        with Project(trained.folder) as other:
            compared = other.retrain(quick=True)
    assert compared.rival_scores.posts == compared.model.dev_scores.posts == 4
    clean = trained.retrain()
    assert (clean.rival, clean.model.dev_scores.posts, trained.serving) == (None, 10, "gmp-3")


def test_a_posts_readings_can_be_erased(project):
    add(project, DAYS[:2])
    marks(project, "we love Oslo day 9")
    with Workspace(project.folder).cache.write() as connection:

        def read():
            keys = [row.digest for row in connection.execute(tables.features.select())]
            return [any(key.startswith(digest(x["text"])) for key in keys) for x in DAYS[:2]]

        assert read() == [True, True]
        features.forget_features(connection, DAYS[0]["text"], None)
        assert read() == [False, True]


def test_a_damaged_model_is_noticed_without_loading_it(trained):
    workspace, [model] = Workspace(trained.folder), trained.models()
    assert damage(workspace, model) is None
    weights = trained.folder / "models" / model.name / "gmp.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert "gmp.safetensors has the wrong size" in damage(workspace, model)
    weights.unlink()
    assert "gmp.safetensors is missing" in damage(workspace, model)
