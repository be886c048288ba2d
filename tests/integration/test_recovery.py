"""Large changes in Label Studio, and what labeler clears away there."""

import shutil
from contextlib import closing

import pytest
from annotator import LOGIN, api_client, marking
from PIL import Image
from rig import free_port
from studios import running_studio
from support import LABELLED, pool, write_jsonl

from labeler.studio.access import private_client
from labeler.studio.client import StudioClient
from labeler.sync.connect import connect_private
from labeler.sync.old_rankings import ranking_name
from labeler.workspace import Workspace

pytestmark = pytest.mark.integration


@pytest.fixture
def api(url, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
    with api_client(url, LOGIN.token) as client:
        yield client


def label_all(api, project_id):
    for task in api.get("/api/tasks/", params={"project": project_id}).json()["tasks"]:
        body = {"result": marking("POS")}
        api.post(f"/api/tasks/{task['id']}/annotations/", json=body).raise_for_status()


def test_a_mass_deletion_waits_to_be_accepted(cli, trained, url, api, tmp_path):
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(20)))
    project_id = trained.connect(url).split("/")[-2]
    trained.sync()
    label_all(api, project_id)
    trained.sync()
    action = {"id": "delete_tasks_annotations", "project": project_id}
    everything = {"selectedItems": {"all": True, "excluded": []}}
    api.post("/api/dm/actions", params=action, json=everything).raise_for_status()
    for _ in range(2):
        assert trained.sync().revisions == 0
        status = cli("status", "--json").json
        assert status["labelled"] == len(LABELLED) + 20
        assert "--accept-deletions" in status["problems"][0]
    assert cli("sync", "--accept-deletions", "--json").json["revisions"] == 20
    assert (trained.status().labelled, trained.status().problems) == (len(LABELLED), [])


def test_an_undone_import_takes_its_tasks_and_leaves_the_tabs(trained, url, api, tmp_path):
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(20)))
    ours = {"project": int(trained.connect(url).split("/")[-2])}
    trained.sync()
    api.post("/api/dm/views/", json=ours | {"data": {"title": "Mine"}}).raise_for_status()
    assert api.get("/api/tasks/", params=ours).json()["total"] == 20
    trained.undo_import(2)
    assert api.get("/api/tasks/", params=ours).json()["total"] == 0
    assert [x["data"]["title"] for x in api.get("/api/dm/views/", params=ours).json()] == ["Mine"]


def test_old_rankings_go_and_an_open_task_can_still_be_submitted(
    trained, url, api, tmp_path, as_private
):
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(2)))
    project_id = as_private(trained).project_id
    with closing(StudioClient(url, LOGIN.token)) as client:
        trained.sync()
        task = api.get(f"/api/projects/{project_id}/next/").json()
        theirs = {"task": task["id"], "model_version": "the team's", "result": []}
        api.post("/api/predictions/", json=theirs).raise_for_status()
        for _ in range(11):
            newer = {"task": task["id"], "model_version": ranking_name(1), "score": 0, "result": []}
            client.import_predictions(project_id, [newer])
        client.serve_version(project_id, newer["model_version"])
        assert trained.sync().published == 2
        versions = client.prediction_versions(project_id)
    [shown] = task["predictions"]
    # Ten old ones, the one that was being served, the new one and the team's.
    assert (len(versions), "the team's" in versions) == (13, True)
    assert shown["model_version"] not in versions
    body = {"result": marking("POS"), "parent_prediction": shown["id"]}
    api.post(f"/api/tasks/{task['id']}/annotations/", json=body).raise_for_status()
    assert trained.sync().revisions == 1


def test_remove_leaves_no_trace_in_a_stopped_private_studio(
    project, unused_studio, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    monkeypatch.setenv("LABELER_SERVER__STUDIO_PORT", str(free_port()))
    names = "Zyxwv", "Zyxwvut", "Abcde"
    rows = [{"id": x, "text": f"{x} was here", "image": f"{x}.png"} for x in names]
    for row, colour in zip(rows, ("red", "green", "blue"), strict=True):
        Image.new("RGB", (20, 20), colour).save(tmp_path / row["image"])
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    workspace = Workspace(project.folder)
    folder = shutil.copytree(unused_studio, workspace.studio_folder)
    workspace.keep_secret("studio_token", LOGIN.token)

    def files_with(word):
        return [x.name for x in folder.rglob("*") if x.is_file() and word in x.read_bytes()]

    with running_studio(folder) as studio, api_client(studio.url, LOGIN.token) as api:
        with closing(private_client(workspace)) as client:
            link = connect_private(workspace, client)
        project.sync()
        for task in api.get("/api/tasks/", params={"project": link.project_id}).json()["tasks"]:
            [mark] = marking("POS", end=5)
            mark["value"]["text"] = task["data"]["text"][:5]
            for kind in ("annotations/", "drafts"):
                reply = api.post(f"/api/tasks/{task['id']}/{kind}", json={"result": [mark]})
                reply.raise_for_status()
    assert (bool(files_with(b"Zyxwv")), len([*folder.rglob("*.jpg")])) == (True, 3)

    project.remove("Zyxwv", "Zyxwvut")
    assert (files_with(b"Zyxwv"), bool(files_with(b"Abcde")), project.problems()) == ([], True, [])
    [kept] = folder.rglob("*.jpg")
    assert Image.open(kept).getpixel((0, 0))[2] > 200
