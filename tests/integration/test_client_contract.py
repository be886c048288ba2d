"""What labeler relies on in Label Studio. Each test runs on the real one and on its stand-in."""

import inspect
from contextlib import ExitStack, closing
from datetime import datetime

import pytest
from annotator import LOGIN, api_client, invited, marking
from fake_studio import FakeStudio

from labeler.core.errors import StudioError
from labeler.studio.client import StudioClient
from labeler.studio.payloads import StudioTask

CONFIG = """<View><Text name="text" value="$text"/><Text name="note" value="$more.note"/>
<Labels name="aspect" toName="text"><Label value="POS"/><Label value="NEG"/></Labels></View>"""


class RealAnnotator:
    """`FakeAnnotator`'s methods, as the calls that the labelling screen makes."""

    def __init__(self, http, project_id):
        self._http, self._project_id, self._shown = http, project_id, {}
        self.email = http.get("/api/current-user/whoami").json()["email"]

    def next_task(self):
        reply = self._http.get(f"/api/projects/{self._project_id}/next/")
        if reply.status_code == 404:
            return None
        task = StudioTask.model_validate(reply.raise_for_status().json())
        self._shown[task.id] = next((each["id"] for each in task.predictions), None)
        return task

    def submit(self, task_id, result, **more):
        body = {"result": result, "parent_prediction": self._shown.get(task_id)} | more
        reply = self._http.post(f"/api/tasks/{task_id}/annotations/", json=body)
        return reply.raise_for_status().json()["id"]

    def skip(self, task_id):
        return self.submit(task_id, [], was_cancelled=True)

    def update(self, annotation_id, **changes):
        self._http.patch(f"/api/annotations/{annotation_id}/", json=changes).raise_for_status()

    def delete(self, annotation_id):
        self._http.delete(f"/api/annotations/{annotation_id}/").raise_for_status()


@pytest.fixture(
    scope="module", params=["fake", pytest.param("real", marks=pytest.mark.integration)]
)
def side(request):
    """A client, and a function that gives two annotators of a project."""
    if request.param == "fake":
        fake = FakeStudio()
        yield fake, lambda x: [fake.annotator(f"{name}@example.com", x) for name in ("ann", "bob")]
        return
    url = request.getfixturevalue("url")
    with ExitStack() as stack:
        lead = stack.enter_context(api_client(url, LOGIN.token))
        people = lead, stack.enter_context(invited(lead))
        client = stack.enter_context(closing(StudioClient(url, LOGIN.token)))
        yield client, lambda project_id: [RealAnnotator(each, project_id) for each in people]


class Scene:
    """A new project with three tasks."""

    def __init__(self, client, annotators):
        self.client, self.id = client, client.create_project("Contract", CONFIG).id
        self.ann, self.bob = annotators(self.id)
        self.task_ids = client.import_tasks(self.id, [data(f"post {n}") for n in range(3)])

    def rank(self, version, *task_ids):
        rows = [
            {"task": x, "model_version": version, "score": n / 10, "result": marking("POS")}
            for n, x in enumerate(task_ids)
        ]
        self.client.import_predictions(self.id, rows)
        self.client.serve_version(self.id, version)

    def task(self, task_id):
        return self.client.task(self.id, task_id)

    @property
    def project(self):
        return self.client.project(self.id)


@pytest.fixture
def scene(side):
    return Scene(*side)


def data(text):
    return {"text": text, "more": {"note": ""}}


def status_of(call, *arguments):
    with pytest.raises(StudioError) as refused:
        call(*arguments)
    return refused.value.status


def test_the_stand_in_has_every_method_of_the_client():
    for name, method in inspect.getmembers(StudioClient, inspect.isfunction):
        if not name.startswith("_"):
            real, fake = map(inspect.signature, (method, getattr(FakeStudio, name)))
            assert [*fake.parameters] == [*real.parameters], name


def test_projects_and_tasks(scene):
    client, (first, _, last) = scene.client, scene.task_ids
    assert (client.edition(), scene.project.totals) == ("Community", (3, 0, 0))
    assert status_of(client.project, 99999) == 404
    assert status_of(client.import_tasks, scene.id, [{"text": "no note", "more": {}}]) == 400
    client.set_config(scene.id, CONFIG.replace("NEG", "BAD"))
    assert "BAD" in scene.project.label_config

    client.change_task_data(scene.id, first, {"why": "so"})
    assert client.task_data(scene.id, first) == data("post 0") | {"why": "so"}
    changed = datetime.fromisoformat(client.last_change(scene.id))
    assert [task.id for task in client.tasks(scene.id, changed)] == [first]
    assert [task.id for task in client.tasks(scene.id)] == scene.task_ids

    client.delete_tasks(scene.id, [last])
    assert client.task_ids(scene.id) == {*scene.task_ids} - {last}
    assert (scene.task(last), status_of(client.task_data, scene.id, last)) == (None, 404)
    assert client.import_tasks(scene.id, [data("it gets the same id")]) == [last]


@pytest.mark.parametrize("count", range(4))
def test_only_the_named_tasks_are_deleted(scene, count):
    scene.ann.submit(scene.task_ids[0], marking("NEG"))
    scene.client.delete_tasks(scene.id, scene.task_ids[:count])
    assert scene.client.task_ids(scene.id) == {*scene.task_ids[count:]}
    assert scene.project.totals == (3 - count, int(not count), 0)


def test_annotators_get_different_tasks_in_the_served_order(scene):
    client, (a, b, c) = scene.client, scene.task_ids
    assert status_of(client.serve_version, scene.id, "unknown") == 400
    scene.rank("one", c, b, a)
    assert [x.next_task().id for x in (scene.ann, scene.bob, scene.ann)] == [c, b, c]
    scene.rank("two", a, b, c)
    assert scene.project.served_version == "two"
    scene.ann.submit(c, marking("NEG"))
    assert scene.task(c).shown_with(scene.task(c).annotations[0])["model_version"] == "one"
    following = scene.ann.next_task()
    assert (following.id, [x["model_version"] for x in following.predictions]) == (a, ["two"])

    client.delete_predictions(scene.id, "one")
    assert client.prediction_versions(scene.id) == ["two"]
    dropped = {"task": a, "model_version": "three", "score": 2, "result": []}
    status_of(client.import_predictions, scene.id, [dropped])


def test_who_gets_a_task_again(scene):
    client, ann, bob, (a, b, c) = scene.client, scene.ann, scene.bob, scene.task_ids
    scene.rank("one", a, b, c)
    ann.skip(a)
    ann.submit(b, marking("POS"))
    client.close_task(c)
    assert (ann.next_task(), bob.next_task().id, scene.project.totals) == (None, a, (3, 1, 1))
    bob.submit(a, marking("POS"))
    assert bob.next_task() is None
    client.give_to_two(b)
    assert (ann.next_task(), bob.next_task().id, scene.task(b).overlap) == (None, b, 2)
    bob.submit(b, marking("POS"))
    only_for_ann = client.import_task_for(scene.id, data("again"), ann.email)
    assert (bob.next_task(), ann.next_task().id) == (None, only_for_ann)


def test_edits_stars_and_deletions(scene):
    ann, bob, task_id = scene.ann, scene.bob, scene.task_ids[0]
    hers, his = ann.submit(task_id, marking("POS")), bob.submit(task_id, marking("POS"))
    before = scene.client.last_change(scene.id)
    bob.update(his, ground_truth=True)
    bob.update(hers, result=marking("NEG"), ground_truth=True)
    assert scene.client.last_change(scene.id) > before
    found = {each.id: each for each in scene.task(task_id).annotations}
    assert (found[hers].annotator, found[hers].result) == (ann.email, marking("NEG"))
    assert scene.client.user_emails()[found[hers].updated_by] == bob.email
    assert (found[hers].ground_truth, found[his].ground_truth) == (True, False)
    assert scene.task(task_id).created_at < found[hers].created_at < found[hers].updated_at

    ann.update(hers, was_cancelled=True)
    bob.delete(his)
    assert scene.project.totals == (3, 0, 1)


def test_a_task_that_is_deleted_during_a_listing_hides_no_other(scene, monkeypatch):
    monkeypatch.setattr("labeler.studio.client._PAGE_SIZE", 2)
    listing = scene.client.tasks(scene.id)
    first = next(listing)
    scene.client.delete_tasks(scene.id, [first.id])
    assert [first.id, *(task.id for task in listing)] == scene.task_ids
