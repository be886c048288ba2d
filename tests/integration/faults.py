"""What can go wrong while a team labels. Each fault is a function of the running `Rig`."""

import json
import resource
import subprocess
import threading
import time
from contextlib import suppress

import httpx
import psutil
from annotator import marking
from support import wait_for, write_jsonl

FAULTS = {}
"""Each with its weight in a long run. Those that restart a process are slow, and so rarer."""


def fault(weight):
    return lambda function: FAULTS.setdefault(function, weight) and function


@fault(3)
def server_killed(rig):
    rig.pause(2)
    rig.restart()


@fault(2)
def killed_while_publishing(rig):
    rig.wait_until_up()
    killed, is_after = threading.Event(), rig.random.random() < 0.5

    def meddle(request, send):
        if "/import" not in request.url.path:
            return send(request)
        if is_after:
            send(request)
        rig.serve.process.kill()
        return killed.set()

    with rig.to_studio.meddling(meddle):
        rig.force_a_ranking()
        assert killed.wait(90)
    rig.restart()


@fault(2)
def trainer_killed(rig):
    def trainer():
        rig.backend.post("/webhook", json={"action": "START_TRAINING"})
        with suppress(psutil.Error):
            return psutil.Process(rig.serve.process.pid).children()

    rig.wait_until_up()
    child, *_ = wait_for(trainer)
    rig.pause(8)
    with suppress(psutil.NoSuchProcess):
        child.kill()


@fault(3)
def import_killed(rig):
    name = rig.new_name()
    rows = [{"id": f"{name}-{n}", "text": f"{name} {n}", "split": "test"} for n in range(1500)]
    process = rig.command("import", write_jsonl(rig.folder / "more.jsonl", rows))
    rig.pause(1.5)
    process.kill()
    process.communicate()
    added = len(rig.project.posts(row["id"] for row in rows))
    assert added in (0, len(rows))
    rig.posts += added


@fault(5)
def webhooks_dropped(rig):
    with rig.to_backend.meddling(lambda *_: None):
        rig.label_some()


@fault(5)
def webhooks_repeated(rig):
    with rig.to_backend.meddling(lambda request, send: [send(request) for _ in range(3)][-1]):
        rig.label_some()


@fault(5)
def webhooks_out_of_order(rig):
    held = []

    def meddle(request, send):
        if request.url.path != "/webhook":
            return send(request)
        held.append(request)
        return httpx.Response(200, json={})

    with rig.to_backend.meddling(meddle):
        rig.label_some()
    for request in reversed(held):
        with suppress(httpx.HTTPError):
            rig.to_backend.send(request)


@fault(6)
def annotation_edited(rig):
    _, annotation = rig.take_labelled()
    rig.api("PATCH", f"/api/annotations/{annotation}/", {"result": marking("NEG", end=1)})


@fault(6)
def annotation_deleted(rig):
    _, annotation = rig.take_labelled()
    rig.api("DELETE", f"/api/annotations/{annotation}/")


@fault(5)
def annotation_imported(rig):
    data = {"text": f"we see {rig.new_name()}", "image": "", "context": "", "why_this_post": ""}
    task = {"data": data, "annotations": [{"result": marking("POS")}]}
    rig.api("POST", f"/api/projects/{rig.id}/import", [task])
    rig.posts += 1


@fault(4)
def annotations_made_in_bulk(rig):
    notes = {"image": "", "context": "", "why_this_post": ""}
    suggested = [{"model_version": "theirs", "result": marking("NEU")}]
    tasks = [
        {"data": {"text": f"we see {rig.new_name()}"} | notes, "predictions": suggested}
        for _ in range(3)
    ]
    made = rig.api("POST", f"/api/projects/{rig.id}/import?return_task_ids=true", tasks)
    chosen = {"selectedItems": {"all": False, "included": made["task_ids"]}}
    action = f"/api/dm/actions?id=predictions_to_annotations&project={rig.id}"
    rig.api("POST", action, chosen | {"model_version": "theirs"})
    rig.posts += len(tasks)


@fault(5)
def task_deleted(rig):
    task, annotation = rig.take_labelled(pulled=True)
    rig.lost_with_task[task, annotation] = rig.api("GET", f"/api/annotations/{annotation}/")[
        "result"
    ]
    rig.api("DELETE", f"/api/tasks/{task}/")


@fault(5)
def text_edited(rig):
    task, _ = rig.take_labelled(pulled=True)
    data = rig.api("GET", f"/api/tasks/{task}/")["data"]
    rig.api("PATCH", f"/api/tasks/{task}/", {"data": data | {"text": f"we {rig.new_name()}"}})
    rig.posts += 1


@fault(3)
def studio_down(rig):
    with rig.to_studio.meddling(lambda *_: None):
        rig.names_problem("Check that it is running")


@fault(3)
def studio_slow(rig):
    with rig.to_studio.meddling(lambda request, send: time.sleep(1) or send(request)):
        rig.label_some()


@fault(1)
def studio_restarted(rig):
    rig.restart_studio()


@fault(3)
def token_expired(rig):
    with rig.to_studio.meddling(lambda *_: httpx.Response(401, json={})):
        rig.names_problem("LABEL_STUDIO_API_KEY")


@fault(2)
def predictions_dropped(rig):
    def meddle(request, send):
        if request.url.path.endswith("/import/predictions"):
            first, *rest = json.loads(request.content)
            spoilt = [first | {"score": 2}, *rest]  # Label Studio drops it, and reports success
            key = {"Authorization": request.headers["Authorization"]}
            request = httpx.Request("POST", request.url, json=spoilt, headers=key)
        return send(request)

    with rig.to_studio.meddling(meddle):
        rig.force_a_ranking()
        rig.names_problem("labelling config still has")


@fault(4)
def sampling_changed(rig):
    rig.force_a_ranking()


@fault(2)
def config_changed(rig):
    path = f"/api/projects/{rig.id}/"
    config = rig.api("GET", path)["label_config"]
    broken = config.replace('value="$text"', 'value="$text" valueType="url"')
    rig.api("PATCH", path, {"label_config": broken})
    rig.names_problem("no Labels tag on a Text tag")
    rig.api("PATCH", path, {"label_config": config})


@fault(2)
def disk_full(rig):
    """No file of the server's can grow, its log included."""
    rig.wait_until_up()
    pid, unlimited = rig.serve.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
    rig.label_some()
    time.sleep(2)
    assert rig.serve.process.poll() is None
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))


@fault(1)
def model_damaged(rig):
    rig.serve.process.kill()
    rig.serve.process.wait()
    wait_for(lambda: not rig.project.status().training)
    path = rig.project.folder / "models" / rig.project.serving / "gmp.safetensors"
    whole = path.read_bytes()
    path.write_bytes(whole[:1000])
    rig.restart(LABELER_LOOP__RETRAIN_EVERY="1000000")
    rig.names_problem("labeler models use")
    path.write_bytes(whole)
    rig.restart()


@fault(1)
def model_cannot_be_downloaded(rig):
    offline = {"LABELER_MODEL__BACKBONE": "no/such-model", "HF_HUB_OFFLINE": "1"}
    _, error = rig.command("retrain", **offline).communicate()
    assert ("no/such-model" in error, "Traceback" in error) == (True, False), error


@fault(1)
def second_server(rig):
    rig.wait_until_up()
    second = rig.command("serve")
    with suppress(subprocess.TimeoutExpired):
        second.wait(60)
    second.kill()
    assert "already running" in second.communicate()[1]


@fault(3)
def commands_beside_the_server(rig):
    commands = [("export", "-o", rig.folder / "out.csv"), ("sample", "--per-combo", "5")]
    for process in [rig.command(*each) for each in commands]:
        _, error = process.communicate()
        assert process.returncode == 0, error
