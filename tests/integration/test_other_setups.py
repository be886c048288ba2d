"""Label Studio as other people run it: under a path, in an old release, and two at once."""

import os
import shutil
from contextlib import ExitStack, closing

import httpx
import pytest
from annotator import LOGIN, api_client, marking
from PIL import Image
from relay import relay_to
from rig import free_port
from studios import OLD_RELEASE, OLD_STUDIO, running_old_studio
from support import LABELLED, pool, write_jsonl

from labeler import LabelerError
from labeler.studio.access import private_client, team_client
from labeler.studio.launcher import PrivateStudio
from labeler.workspace import Workspace

pytestmark = pytest.mark.integration

CONFIG = """<View><Text name="text" value="$tweet.text"/><Image name="photo" value="$photo"/>
<Text name="reason" value="$why_this_post"/><Labels name="aspect" toName="text">
<Label value="POS"/><Label value="NEU"/><Label value="NEG"/></Labels></View>"""


def call(api, method, path, **more):
    reply = api.request(method, path, **more)
    assert reply.is_success, reply.text[:500]
    return reply.json()


def tasks_of(api, project_id):
    query = {"project": project_id, "resolve_uri": False}
    return call(api, "GET", "/api/tasks/", params=query)["tasks"]


def test_under_a_path_a_personal_token_works_and_stays_there(
    trained, url, personal_token, monkeypatch, tmp_path
):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", personal_token)
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", pool(2)))
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    with relay_to(url, "/tools/studio") as proxy, api_client(url, LOGIN.token) as api:
        page = trained.connect(f"{proxy.url}/projects/?page=1")
        assert page.startswith(f"{proxy.url}/projects/")
        assert trained.sync().published == 2
        project_id = page.split("/")[-2]
        first = tasks_of(api, project_id)[0]["id"]
        call(api, "POST", f"/api/tasks/{first}/annotations/", json={"result": marking("POS")})
        assert trained.sync().revisions == 1

        # Under a path, Label Studio puts that path before the address of an upload.
        upload = {"files": {"file": ("a.png", (tmp_path / "a.png").read_bytes())}}
        album = call(api, "POST", "/api/projects/", json={"title": "Uploads"})["id"]
        call(api, "POST", f"/api/projects/{album}/import?commit_to_project=false", **upload)
        [file] = call(api, "GET", f"/api/projects/{album}/file-uploads?all=true")
        address = "/tools/studio/data/upload/" + file["file"].partition("upload/")[2]
        data = tasks_of(api, project_id)[0]["data"] | {"post_id": "new", "image": address}
        call(api, "POST", f"/api/projects/{project_id}/import", json=[data])
        trained.sync()
        trained.prepare_pictures(everything=True)
        assert trained.posts()[-1].picture_path is not None
    assert proxy.outside == []


def test_enterprise_is_refused_before_anything_is_made(cli, url, monkeypatch):
    def as_enterprise(request, send):
        methods.add(request.method)
        return httpx.Response(200, json=send(request).json() | {"edition": "Enterprise"})

    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
    methods = set()
    with relay_to(url) as relay, relay.meddling(as_enterprise):
        assert "only with the Community edition" in cli("connect", "--url", relay.url).err
    assert methods == {"GET"}


@pytest.fixture
def old_url(tmp_path):
    if not OLD_STUDIO.exists():
        reason = f"Label Studio {OLD_RELEASE} is not installed. Run `make old-studio`."
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with running_old_studio(tmp_path / "old", "/studio") as url, relay_to(url, "/studio") as proxy:
        yield proxy.url
    assert proxy.outside == []


def test_an_old_release_keeps_the_teams_stored_addresses(trained, old_url, monkeypatch):
    addresses = [f"s3://bucket/{n}.jpg" for n in range(3)]
    data = [
        {"tweet": {"text": post["text"]}, "photo": address, "why_this_post": ""}
        for post, address in zip(pool(3), addresses, strict=True)
    ]
    with api_client(old_url, LOGIN.token) as api, relay_to(old_url) as s3:
        s3.meddle = lambda *_: httpx.Response(200)  # all that it is asked is if the bucket exists
        made = call(api, "POST", "/api/projects/", json={"title": "Old", "label_config": CONFIG})
        keys = dict.fromkeys(("aws_access_key_id", "aws_secret_access_key"), "for-tests")
        storage = {"project": made["id"], "bucket": "bucket", "s3_endpoint": s3.url, **keys}
        call(api, "POST", "/api/storages/s3/", json=storage | {"region_name": "us-east-1"})
        call(api, "POST", f"/api/projects/{made['id']}/import", json=data)
        first = tasks_of(api, made["id"])[0]["id"]
        alone = call(api, "GET", f"/api/tasks/{first}/?resolve_uri=false")
        assert alone["data"]["photo"] != addresses[0], "this release no longer has the fault"

        monkeypatch.setenv("LABEL_STUDIO_API_KEY", call(api, "POST", "/api/token/")["token"])
        trained.connect(old_url, project_id=made["id"])
        assert trained.sync().published == 3
        after = [task["data"] for task in tasks_of(api, made["id"])]
        assert [(x["photo"], bool(x["why_this_post"])) for x in after] == [
            (address, True) for address in addresses
        ]

        served = call(api, "GET", f"/api/projects/{made['id']}/next/")["id"]
        call(api, "POST", f"/api/tasks/{served}/annotations/", json={"result": marking("POS")})
        trained.sync()
        assert trained.status().labelled == len(LABELLED) + 1


def test_two_that_start_together_get_a_port_each(unused_studio, tmp_path):
    wanted = free_port()
    with ExitStack() as stack:

        def start(name, *ports):
            folder = shutil.copytree(unused_studio, tmp_path / name)
            studio = PrivateStudio(folder, ports, LOGIN, folder / "log")
            stack.callback(studio.stop)
            return studio

        both = start("one", wanted, 0), start("two", wanted, 0)
        for studio in both:
            studio.wait_until_ready()
        assert len({httpx.URL(x.url).port for x in both} - {wanted}) == 1
        with api_client(both[0].url, LOGIN.token) as api:
            call(api, "POST", "/api/projects/", json={"title": "Only in the first"})
        with api_client(both[1].url, LOGIN.token) as api:
            assert call(api, "GET", "/api/projects/")["count"] == 0
        with pytest.raises(LabelerError, match=r"Change the setting server\.studio_port"):
            start("three", wanted).wait_until_ready()


def test_each_token_goes_only_to_its_own_kind_of_label_studio(
    project, url, as_private, monkeypatch, tmp_path
):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", pool(1)))
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "the-teams-token")
    link, workspace = as_private(project), Workspace(project.folder)
    with closing(private_client(workspace)) as client:
        assert client.project(link.project_id).id == link.project_id
    with closing(team_client(workspace, url)) as client, pytest.raises(LabelerError, match="token"):
        client.project(link.project_id)

    # Its last address still answers, but that may be another project's Label Studio by now.
    workspace.studio_folder.unlink()
    workspace.studio_folder.mkdir()
    (workspace.studio_folder / "address").write_text(url)
    with pytest.raises(LabelerError, match="not running"):
        project.sync()
