"""The queue in real Label Studio: shared by two annotators, and replaced under one."""

import pytest
from annotator import LOGIN, Annotator, api_client, invited, marking
from playwright.sync_api import expect
from support import LABELLED, PLACES, pool, wait_for, write_jsonl

from labeler import Sentiment
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.store.labels import revisions_of_posts
from labeler.store.predictions import save_predictions
from labeler.workspace import Workspace

pytestmark = pytest.mark.integration


def foreseen(post_id):
    """What a good model would predict. The tiny one is lost on words that it has not seen."""
    names = ["NEG", "POS"] if post_id.startswith("RARE") else [post_id[:3]]
    chances = ({x: 0.98 if x == name else 0.01 for x in Sentiment} for name in names)
    return Prediction(tuple(PredictedAspect(n, n + 1, x) for n, x in enumerate(chances)))


def test_two_annotators_get_our_order_and_a_rare_combination_moves_up(
    trained, url, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
    texts = {"POS": "we love {}", "NEG": "we hate {}", "RARE": "love {} but hate Leeds"}
    posts = [
        {"id": f"{name}-{n}", "text": f"{text.format(PLACES[n % 6])} {name.lower()}{n} d{n}"}
        for name, text in texts.items()
        for n in range(8 if name == "RARE" else 6)
    ]
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", posts), split="train")
    with Workspace(trained.folder).database.write() as connection:
        save_predictions(connection, 1, {x["id"]: foreseen(x["id"]) for x in posts})
    trained.sample_per_combo("POS=9,NEG=9,NEG+POS=7")  # six of each are labelled
    project_id = trained.connect(url).split("/")[-2]
    trained.sync()

    def order():
        return [pick.post_id for pick in trained.next_posts(20)]

    def first_rare():
        return next(place for place, x in enumerate(order()) if x.startswith("RARE"))

    def open_tasks(people):
        return [each.get(f"/api/projects/{project_id}/next/").json() for each in people]

    def submit(person, task, label):
        path = f"/api/tasks/{task['id']}/annotations/"
        person.post(path, json={"result": marking(label)}).raise_for_status()

    with api_client(url, LOGIN.token) as lead, invited(lead) as other:
        people, expected = (lead, other), order()
        assert first_rare() >= 4
        for turn in (0, 2):
            tasks = open_tasks(people)
            assert [task["data"]["post_id"] for task in tasks] == expected[turn : turn + 2]
            for person, task in zip(people, tasks, strict=True):
                assert "quota" in task["data"]["why_this_post"]
                submit(person, task, task["data"]["post_id"][:3])
        # Labels from elsewhere fill the common quotas, with no retrain.
        aspects = ([{"start": 0, "end": 1, "sentiment": x}] for x in ("POS", "NEG") * 3)
        more = [{"text": f"a{n} b{n}", "aspects": each} for n, each in enumerate(aspects)]
        trained.import_files(write_jsonl(tmp_path / "b.jsonl", more), split="train")
        assert trained.sync().published
        assert trained.status().few_shot_set.train.short == {"NEG+POS": 1}
        first, second = open_tasks(people)
        assert first["id"] != second["id"]
        assert [task["data"]["post_id"] for task in (first, second)] == order()[:2]
        assert first_rare() == 0
        assert "NEG+POS quota" in first["data"]["why_this_post"]


def test_a_post_that_is_open_during_the_first_retrain_keeps_its_label(
    project, url, page, start, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
    monkeypatch.setenv("LABELER_CONTEXT__ENABLED", "false")
    monkeypatch.setenv("LABELER_TRAINING__MAX_STEPS", "10")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED[:12] + pool(4)), split="train")
    address = project.connect(url)
    start(project.folder, "serve", LABELER_LOOP__POLL_SECONDS="1").printed("ML backend")
    path = f"/api/projects/{address.split('/')[-2]}/"
    with api_client(url, LOGIN.token) as lead:
        annotator = Annotator(page, address, LOGIN.email, LOGIN.password)
        annotator.post.wait_for()
        [opened] = (x for x in project.posts() if x.text == annotator.post.text_content())
        annotator.opens(opened.text)
        marks = annotator.shown()
        assert marks
        [backend] = lead.get("/api/ml/", params={"project": path.split("/")[-2]}).json()
        lead.post(f"/api/ml/{backend['id']}/train").raise_for_status()
        wait_for(lambda: lead.get(path).json()["model_version"].startswith("gmp-1 "), 300)

    assert annotator.shown() == marks
    annotator.sends()
    stored = wait_for(lambda: project.posts([opened.id])[0].aspects)
    assert [(*x.span, x.sentiment) for x in stored] == marks
    with Workspace(project.folder).database.read() as connection:
        [revision] = revisions_of_posts(connection, [opened.id])
    assert revision.shown["model_version"].startswith("teachers ")
    expect(annotator.post).not_to_have_text(opened.text)
