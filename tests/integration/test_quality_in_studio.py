"""Two annotators, reviews, uploads and export files, in real Label Studio."""

import io

import pytest
from annotator import LOGIN, Annotator, api_client, invited, marking
from PIL import Image
from playwright.sync_api import expect
from support import LABELLED, pool, record, studio_task, write_jsonl

from labeler import Project, Sentiment
from labeler.core.predictions import PredictedAspect, Prediction

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)


@pytest.fixture(scope="module")
def people(url):
    """API clients for the lead, and for someone whom the lead invited."""
    with api_client(url, LOGIN.token) as lead, invited(lead) as other:
        yield lead, other


def label_next(person, project_id, label):
    """Mark the next task's first word, and return the task. None if there is no task."""
    reply = person.get(f"/api/projects/{project_id}/next/")
    if reply.status_code == 404:
        return None
    task = reply.raise_for_status().json()
    person.post(
        f"/api/tasks/{task['id']}/annotations/", json={"result": marking(label)}
    ).raise_for_status()
    return task


def test_two_annotators_disagree_and_a_review_settles_it(
    trained, url, people, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELER_QUEUE__DOUBLE_SHARE", "1")
    lead, other = people
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(2)))
    project_id = trained.connect(url).split("/")[-2]
    trained.sync()
    first = [label_next(lead, project_id, "POS") for _ in range(2)]
    assert [trained.sync().published for _ in range(2)] == [2, 0]
    assert label_next(lead, project_id, "POS") is None

    second = [label_next(other, project_id, label) for label in ("POS", "NEG")]
    assert {task["id"] for task in second} == {task["id"] for task in first}
    assert [task["predictions"][0]["result"] for task in second] == [[], []]
    [finding] = trained.review(size=0)
    assert finding.post_id == second[1]["data"]["post_id"]
    assert (trained.status().labelled, trained.status().unsettled) == (len(LABELLED) + 1, 1)
    quality, _ = trained.annotators()
    assert (len(quality.annotators), quality.agreement.sentiment) == (2, 50)

    assert trained.sync().published == 0
    assert "annotators disagree" in label_next(lead, project_id, "NEU")["data"]["why_this_post"]
    trained.sync()
    assert trained.posts([finding.post_id])[0].aspects[0].sentiment is Sentiment.NEU
    assert (trained.status().unsettled, trained.status().in_review) == (0, 0)
    assert [label_next(each, project_id, "POS") for each in people] == [None, None]

    # Each of Label Studio's exports gives a new project the same labels.
    expected = {x.id: x.aspects for x in trained.posts(["pool-0", "pool-1"])}
    for kind, suffix in (("JSON", "json"), ("JSON_MIN", "json"), ("CSV", "csv"), ("TSV", "tsv")):
        exported = lead.get(f"/api/projects/{project_id}/export", params={"exportType": kind})
        (tmp_path / f"export.{suffix}").write_bytes(exported.raise_for_status().content)
        with Project(tmp_path / kind) as fresh:
            fresh.import_files(tmp_path / f"export.{suffix}")
            assert {x.id: x.aspects for x in fresh.posts()} == expected, kind
            assert [x.extra for x in fresh.posts()] == [None, None], kind


def test_a_likely_error_opens_with_its_label(project, url, page, tmp_path):
    wrong = record("we love [Oslo-] again", id="wrong")
    project.import_files(write_jsonl(tmp_path / "a.jsonl", [*LABELLED, wrong]), split="train")
    address = project.connect(url)
    doubted, *_ = project.posts(each.post_id for each in project.review(size=1))
    marks = (
        PredictedAspect(*x.span, {y: y is x.sentiment for y in Sentiment}) for x in doubted.aspects
    )
    annotator = Annotator(page, address, LOGIN.email, LOGIN.password)
    annotator.sees(doubted, Prediction(tuple(marks)))
    expect(page.get_by_text("Second look: a model would give")).to_be_visible()


def test_our_export_is_a_project_that_label_studio_accepts(trained, url, people, tmp_path):
    lead, _ = people
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(2)))
    trained.export(
        tmp_path / "tasks.json", format="label-studio", unlabelled=True, predictions=True
    )
    with Project(tmp_path / "other") as other:
        project_id = other.connect(url).split("/")[-2]
        content, kind = (tmp_path / "tasks.json").read_bytes(), {"Content-Type": "application/json"}
        reply = lead.post(f"/api/projects/{project_id}/import", content=content, headers=kind)
        assert reply.raise_for_status().json()["prediction_count"] == len(LABELLED) + 2
        other.connect(url, project_id=int(project_id))
        assert [(x.text, x.aspects) for x in other.posts()] == [
            (x.text, x.aspects) for x in trained.posts()
        ]


@pytest.mark.parametrize("kind", ["legacy", "personal"])
def test_an_adopted_tasks_upload_is_read(project, url, people, personal_token, monkeypatch, kind):
    lead, _ = people
    if kind == "personal":
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal_token)
    config = '<View><Image name="i" value="$image"/></View>'
    store = lead.post("/api/projects/", json={"title": "Pictures", "label_config": config}).json()
    content = io.BytesIO()
    Image.new("RGB", (30, 20)).save(content, "PNG")
    lead.post(f"/api/projects/{store['id']}/import", files={"a.png": ("a.png", content.getvalue())})
    [uploaded] = lead.get("/api/tasks/", params={"project": store["id"]}).json()["tasks"]

    project_id = project.connect(url).split("/")[-2]
    images = [uploaded["data"]["image"], "/data/upload/../../api/projects/", __file__]
    tasks = [
        studio_task(f"Oslo {n}", image=image, context="", why_this_post="")["data"]
        for n, image in enumerate(images)
    ]
    lead.post(f"/api/projects/{project_id}/import", json=tasks).raise_for_status()
    project.sync()
    project.prepare_pictures(everything=True)
    good, *others = (each.picture_path for each in project.posts())
    assert (Image.open(good).size, others) == ((30, 20), [None, None])
