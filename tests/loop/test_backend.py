"""The ML backend protocol, over HTTP on loopback."""

import httpx
import pytest
from fake_studio import connect_fake
from prometheus_client.parser import text_string_to_metric_families
from support import pool, write_jsonl

from labeler import LabelerError
from labeler.backends.gmp import fast
from labeler.loop.backend import ProjectBackend
from labeler.models.scoring import Scorer
from labeler.studio.credentials import Credentials
from labeler.studio.server import create_app, listen, serving
from labeler.workspace import Workspace

THEIR_CONFIG = """<View><Labels name="feel" toName="body"><Label value="Positive"/>
<Label value="Neutral"/><Label value="Negative"/></Labels>
<Text name="body" value="$tweet"/></View>"""


@pytest.fixture
def wakes():
    return []


@pytest.fixture
def http(project, wakes):
    workspace = Workspace(project.folder)
    app = create_app(ProjectBackend(workspace, Scorer(workspace), wakes.append), Credentials("key"))
    with listen("127.0.0.1", 0, setting="port", insist=True) as listener, serving(app, listener):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(
            base_url=url, auth=("labeler", "key"), trust_env=False, timeout=60
        ) as client:
            yield client


def predict(http, *data, **more):
    reply = http.post("/predict", json={"tasks": [{"data": each} for each in data], **more})
    return reply.raise_for_status().json()["results"]


@pytest.mark.parametrize("auth", [None, ("labeler", "wrong")])
def test_only_health_answers_without_credentials(http, wakes, auth):
    assert http.get("/health", auth=auth).json() == {"status": "UP"}
    for path in ("/setup", "/predict", "/webhook"):
        assert http.post(path, json={"action": "START_TRAINING"}, auth=auth).status_code == 401
    for path in ("/versions", "/report", "/metrics", "/docs"):
        assert http.get(path, auth=auth).status_code == 401
    assert wakes == []


def test_the_report_is_live(http, project, tmp_path):
    assert "of 0 posts" in http.get("/report").text
    project.import_files(write_jsonl(tmp_path / "a.jsonl", pool(3)))
    assert "of 3 posts" in http.get("/report").text


def test_metrics(http, project, tmp_path):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", pool(3)))
    http.post("/webhook", json={})
    families = text_string_to_metric_families(http.get("/metrics").text)
    found = {(x.name, *x.labels.values()): x.value for each in families for x in each.samples}
    assert (found["labeler_posts", "train"], found["labeler_webhooks_total",]) == (3, 1)


def test_oversize_requests_are_refused(http):
    too_much = [b" " * 1_000_000] * 65
    assert http.post("/predict", content=b"".join(too_much)).status_code == 413
    assert http.post("/predict", content=iter(too_much)).status_code == 413
    as_json = {"Content-Type": "application/json"}
    assert http.post("/predict", content="[" * 1_000_000, headers=as_json).status_code == 400
    assert http.post("/predict", json={"tasks": [{"data": {}}] * 10_001}).status_code == 422
    assert predict(http, {"text": "a " * 100_000})[0]["result"] == []


def test_webhooks_wake_the_loop(http, wakes):
    for action in ("ANNOTATION_CREATED", "START_TRAINING"):
        http.post("/webhook", json={"action": action, "project": {"id": 1}}).raise_for_status()
    assert wakes == [False, True]


def test_before_any_label_the_teachers_answer(http):
    [answer] = predict(http, {"text": "off to Oslo"})
    assert (answer["model_version"], answer["result"][0]["value"]["text"]) == ("teachers", "Oslo")


def test_without_the_teachers_tasks_come_back_bare(monkeypatch, request):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    http = request.getfixturevalue("http")
    assert predict(http, {"text": "a"}) == [{"model_version": "no-model", "score": 1, "result": []}]


def test_setup_and_predict_name_the_same_version(trained, http):
    version = http.post("/setup", json={"project": "1.1"}).json()["model_version"]
    assert http.get("/versions").json() == {"versions": [version]}
    assert predict(http, {"text": "off to Oslo"})[0]["model_version"] == version == "gmp-1"


def test_answers_use_the_projects_own_names_in_task_order(trained, http):
    tasks = [{"tweet": "we hate Oslo"}, {"tweet": None}, {"tweet": "we love Rome"}]
    first, second, third = predict(http, *tasks, label_config=THEIR_CONFIG)
    [span] = first["result"]
    assert (span["from_name"], span["to_name"], span["type"]) == ("feel", "body", "labels")
    assert span["value"] == {"start": 8, "end": 12, "text": "Oslo", "labels": ["Negative"]}
    assert (second["result"], third["result"][0]["value"]["labels"]) == ([], ["Positive"])


def test_a_dev_post_stays_blind(trained, http, tmp_path):
    dev = {"id": "dev", "text": "we love Oslo we", "split": "dev"}
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", [dev, *pool(1)]))
    blind, marked = predict(
        http, *({"post_id": x["id"], "text": x["text"]} for x in [dev, *pool(1)])
    )
    assert (blind["result"], bool(marked["result"])) == ([], True)


def test_a_held_out_text_is_blind_before_its_task_is_pulled(trained, http, tmp_path):
    text = "we love Oslo and we hate Rome but today we are off to Lima with the whole family"
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", [{"text": text, "split": "test"}]))
    asked = [{"text": x} for x in (text, f"RT @ann: {text.upper()}!", f"{text} again")]
    asked.append({"text": "we love Rome", "split": "dev"})
    assert [x["result"] for x in predict(http, *asked)] == [[]] * 4


def test_a_new_text_is_marked_only_if_it_will_be_a_train_post(trained, http, tmp_path):
    asked = [{"text": each["text"]} for each in pool(30)]
    are_marked = [bool(x["result"]) for x in predict(http, *asked)]
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", asked))
    roles = {post.role for post, x in zip(trained.posts()[-30:], are_marked, strict=True) if x}
    assert (roles, {post.role for post in trained.posts()[-30:]}) == ({"train"}, {"train", "dev"})


def test_a_task_id_may_be_any_number(trained, http, monkeypatch):
    connect_fake(trained, monkeypatch)
    tasks = [{"id": x, "data": {"text": "off to Oslo"}} for x in (10**30, -(10**30), 1, 1)]
    results = http.post("/predict", json={"tasks": tasks}).raise_for_status().json()["results"]
    assert [x["result"][0]["value"]["text"] for x in results] == ["Oslo"] * 4


@pytest.mark.usefixtures("brief_training")
def test_the_model_is_loaded_once_and_follows_a_retrain(trained, http, monkeypatch):
    loads, load = [], fast.load_for_serving
    monkeypatch.setattr(
        fast, "load_for_serving", lambda path, x: loads.append(path.name) or load(path, x)
    )
    for _ in range(2):
        predict(http, {"text": "off to Oslo"})
    trained.retrain()
    assert predict(http, {"text": "off to Oslo"})[0]["model_version"] == "gmp-2"
    assert loads == ["gmp-1", "gmp-2"]


@pytest.mark.parametrize(
    ("body", "status"), [({"tasks": "secret"}, 422), ({"tasks": [], "label_config": "<View"}, 400)]
)
def test_a_bad_request_gets_a_short_error(http, body, status):
    reply = http.post("/predict", json=body)
    assert (reply.status_code, list(reply.json())) == (status, ["error"])
    assert "secret" not in reply.text


def test_a_taken_port_is_an_error_only_if_it_was_asked_for():
    with listen("127.0.0.1", 0, setting="port", insist=True) as taken:
        port = taken.getsockname()[1]
        with listen("127.0.0.1", port, setting="port", insist=False) as other:
            assert other.getsockname()[1] != port
        with pytest.raises(LabelerError, match="Change the setting port"):
            listen("127.0.0.1", port, setting="port", insist=True)
