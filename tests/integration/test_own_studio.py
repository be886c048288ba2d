"""`connect`, `sync` and `serve`, against a real Label Studio that the team runs."""

import stat

import httpx
import psutil
import pytest
from annotator import LOGIN
from label_studio_sdk import LabelStudio
from PIL import Image
from support import LABELLED, pool, wait_for, write_jsonl

from labeler import Aspect, LabelerError, Sentiment
from labeler.studio.address import LOOPBACK
from labeler.studio.server import listen

pytestmark = pytest.mark.integration

THEIR_CONFIG = """<View><Header value="$topic"/><Text name="body" value="$tweet"/>
<Labels name="feeling" toName="body"><Label value="Good"/><Label value="Meh"/><Label value="Bad"/>
</Labels></View>"""
THEIR_LABELS = "Good=POS,Meh=NEU,Bad=NEG"


@pytest.fixture(scope="module")
def api(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        client.headers["Authorization"] = f"Token {LOGIN.token}"
        yield client


@pytest.fixture(scope="module")
def sdk(url):
    return LabelStudio(base_url=url, api_key=LOGIN.token)


@pytest.fixture(autouse=True)
def legacy_token(monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)


@pytest.fixture
def connected(cli, trained, url, tmp_path):
    """The id of a new Label Studio project, for a project with a model and twelve open posts."""
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(12)))
    return int(cli("connect", "--url", url, "--json").json["project_url"].split("/")[-2])


def span(start, end, label, tags=("aspect", "text")):
    value = {"start": start, "end": end, "labels": [label]}
    return {"from_name": tags[0], "to_name": tags[1], "type": "labels", "value": value}


def next_task(api, project_id):
    return api.get(f"/api/projects/{project_id}/next/").raise_for_status().json()


def tasks_by_post(sdk, project_id):
    tasks = list(sdk.tasks.list(project=project_id))
    by_post = {task.data["post_id"]: task for task in tasks}
    assert len(by_post) == len(tasks), "a post was imported twice"
    return by_post


def test_the_private_studio_is_closed(url):
    with httpx.Client(base_url=url, trust_env=False) as stranger:
        assert stranger.get("/api/projects/").status_code == 401
        stranger.get("/user/signup/")
        form = {"email": "new@example.com", "password": "a-password-for-tests"}
        form["csrfmiddlewaretoken"] = stranger.cookies["csrftoken"]
        assert stranger.post("/user/signup/", data=form).status_code == 403


@pytest.mark.parametrize("kind", ["legacy", "personal"])
def test_either_token_connects_and_is_remembered(
    cli, project, url, sdk, personal_token, monkeypatch, tmp_path, kind
):
    if kind == "personal":
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal_token)
    Image.new("CMYK", (30, 20)).save(tmp_path / "a.jpg")
    cli("import", write_jsonl(tmp_path / "a.jsonl", [{"text": "Paris", "image": "a.jpg"}]))
    page = cli("connect", "--url", url, "--json").json["project_url"]
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    assert cli("connect", "--url", page, "--json").json["project_url"] == page
    assert cli("sync", "--json").json == {"revisions": 0, "published": 1}
    [task] = sdk.tasks.list(project=int(page.split("/")[-2]))
    assert task.data["image"].startswith("data:image/jpeg;base64,")
    assert stat.S_IMODE((project.folder / "secrets.json").stat().st_mode) == 0o600


def test_a_wrong_token_or_project_is_named(cli, url, monkeypatch):
    assert "project 99999" in cli("connect", "--url", url, "--id", 99999).err
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "not-the-token")
    result = cli("connect", "--url", url)
    assert "refused the token" in result.err
    assert "not-the-token" not in result.err


def test_a_project_with_other_names_is_adopted(cli, trained, url, sdk, api):
    theirs = sdk.projects.create(title="Theirs", label_config=THEIR_CONFIG).id
    done = {"result": [span(2, 6, "Bad", ("feeling", "body"))]}
    texts = [each["text"] for each in pool(10)]
    tasks = [{"data": {"topic": "t", "tweet": text}} for text in [*texts, " "]]
    tasks.append({"data": {"topic": "t", "tweet": "😡 Bonn"}, "annotations": [done]})
    sdk.projects.import_tasks(theirs, request=tasks)

    assert "--labels" in cli("connect", "--url", url, "--id", theirs).err
    assert cli("connect", "--url", url, "--id", theirs, "--labels", THEIR_LABELS).code == 0
    assert trained.posts()[-1].aspects == (Aspect(2, 6, Sentiment.NEG),)
    assert cli("sync", "--json").json == {"revisions": 0, "published": len(texts)}
    assert sdk.projects.get(theirs).task_number == len(tasks)

    [hardest] = trained.posts(pick.post_id for pick in trained.next_posts(1))
    task = next_task(api, theirs)
    assert task["data"]["tweet"] == hardest.text
    marks = [mark for each in sdk.predictions.list(project=theirs) for mark in each.result]
    assert {mark["from_name"] for mark in marks} == {"feeling"}
    assert {mark["value"]["labels"][0] for mark in marks} <= {"Good", "Meh", "Bad"}


def test_edits_and_deletions_are_followed_and_nothing_is_lost(trained, connected, sdk):
    trained.sync()
    tasks = tasks_by_post(sdk, connected)
    edited, deleted, _ = (
        sdk.annotations.create(tasks[f"pool-{n}"].id, result=[span(0, 2, "POS")]) for n in range(3)
    )
    assert [trained.sync().revisions for _ in range(2)] == [3, 0]

    sdk.annotations.update(edited.id, result=[span(0, 2, "NEG")])
    sdk.annotations.delete(deleted.id)
    sdk.tasks.delete(str(tasks["pool-2"].id))
    sdk.tasks.delete(str(tasks["pool-3"].id))
    assert trained.sync().revisions == 2
    assert [each.aspects for each in trained.posts(f"pool-{n}" for n in range(3))] == [
        (Aspect(0, 2, Sentiment.NEG),),
        None,
        (Aspect(0, 2, Sentiment.POS),),
    ]
    assert tasks_by_post(sdk, connected).keys() == tasks.keys() - {"pool-2"}

    sdk.projects.delete(connected)
    with pytest.raises(LabelerError, match="no longer has our project"):
        trained.sync()
    assert trained.status().labelled == len(LABELLED) + 2


def test_an_order_changed_by_hand_is_put_back(trained, connected, sdk):
    trained.sync()
    sdk.projects.update(connected, sampling="Uniform sampling")
    assert trained.sync().published == 12
    assert sdk.projects.get(connected).sampling == "Uncertainty sampling"


@pytest.mark.usefixtures("brief_training")
def test_serve_hears_webhooks_and_start_training(cli, trained, connected, sdk, api, start):
    # With polling all but off, only an authenticated webhook can bring a label in.
    serve = start(trained.folder, "serve", LABELER_LOOP__POLL_SECONDS="3600")
    backend_url = serve.printed("ML backend")
    status = cli("status", "--json").json
    assert (status["backend_url"], status["problems"]) == (backend_url, [])
    assert "already running" in cli("serve").err

    tasks = tasks_by_post(sdk, connected)
    annotation = sdk.annotations.create(tasks["pool-0"].id, result=[span(0, 2, "POS")])
    wait_for(lambda: trained.status().labelled == len(LABELLED) + 1)
    sdk.annotations.update(annotation.id, result=[span(0, 2, "NEG")])
    wait_for(lambda: trained.posts(["pool-0"])[0].aspects[0].sentiment == "NEG")

    # A task that someone adds in Label Studio gets its spans from /predict.
    data = tasks["pool-0"].data | {"text": "we hate Oslo", "post_id": ""}
    added = sdk.tasks.create(project=connected, data=data)
    marked = api.get(f"/api/tasks/{added.id}/").json()["predictions"][0]["result"]
    assert marked[0]["value"] == {"start": 8, "end": 12, "text": "Oslo", "labels": ["NEG"]}

    [backend] = sdk.ml.list(project=connected)
    api.post(f"/api/ml/{backend.id}/train").raise_for_status()
    wait_for(lambda: sdk.projects.get(connected).model_version.startswith("gmp-2 "), 180)
    assert trained.models()[1].labels == len(LABELLED) + 1
    loaded = "".join(each.path for each in psutil.Process(serve.process.pid).memory_maps())
    assert ("onnxruntime" in loaded, "libtorch" in loaded) == (True, False)

    # On another port, it moves its backend and webhook instead of adding more.
    assert serve.interrupt() == 0
    with listen(LOOPBACK, httpx.URL(backend_url).port, setting="port", insist=True):
        moved = start(trained.folder, "serve").printed("ML backend")
    assert [each.url for each in sdk.ml.list(project=connected)] == [moved]
    assert [each.url for each in sdk.webhooks.list(project=str(connected))] == [f"{moved}/webhook"]
