"""`labeler up` on a labelled file with its labels hidden, and a script as the annotator.

    python benchmarks/live_loop.py FILE [--tasks N] [--learning]

The script takes tasks from Label Studio's stream and submits the file's labels, one every two
seconds. Meanwhile it times the two calls for which Label Studio waits only one second.
With --learning it waits after each label, and times how long until the suggestions reflect it.
"""

import argparse
import json
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import httpx

from labeler import Project
from labeler.core.posts import Role
from labeler.core.tasks import Task
from labeler.files.reader import FileReader
from labeler.models.pool_scores import teachers_backlog
from labeler.models.scoring import Scorer
from labeler.store import links
from labeler.store.models import TEACHERS
from labeler.store.posts import count_labelled
from labeler.workspace import Workspace

SECONDS_PER_LABEL = 2
SECONDS_TO_PUBLISH = 8  # after which nothing needed publishing


class Stopwatch:
    def __init__(self):
        self.times = defaultdict(list)

    @contextmanager
    def timing(self, name):
        started = time.perf_counter()
        yield
        self.times[name].append(1000 * (time.perf_counter() - started))

    def report(self):
        for name, times in sorted(self.times.items()):
            p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
            print(
                f"{name}: {len(times)} calls, median {statistics.median(times):.0f} ms, "
                f"p99 {p99:.0f} ms, slowest {max(times):.0f} ms"
            )


def probe(project, url, password, stopwatch, stop):
    with httpx.Client(base_url=url, auth=("labeler", password), trust_env=False) as backend:
        while not stop.wait(0.25):
            phase = "during a retrain" if project.status().training else "otherwise"
            with stopwatch.timing(f"/health {phase}"):
                backend.get("/health").raise_for_status()
            with stopwatch.timing(f"/webhook {phase}"):
                backend.post("/webhook", json={"action": "ANNOTATION_CREATED"}).raise_for_status()


def annotate(studio, truth, stopwatch):
    """Label the next task. Return its post's id, and the model behind its pre-annotation."""
    with stopwatch.timing("next task"):
        task = studio.get("/api/projects/1/next/").raise_for_status().json()
    result = [
        {
            "from_name": "aspect",
            "to_name": "text",
            "type": "labels",
            "value": {"start": each.start, "end": each.end, "labels": [each.sentiment]},
        }
        for each in truth[task["data"]["text"]]
    ]
    with stopwatch.timing("submit"):
        path = f"/api/tasks/{task['id']}/annotations/"
        studio.post(path, json={"result": result}).raise_for_status()
    return task["data"]["post_id"], task["predictions"][0]["model_version"].split()[0]


def wait_until_learnt(workspace, labels, stopwatch):
    """Until the next posts were scored with every label, and any changes have been published."""

    def published():
        with workspace.database.read() as connection:
            return links.published_ranking(connection, links.active_link(connection)).name

    def is_scored():
        with workspace.database.read() as connection:
            is_pulled = sum(count_labelled(connection, role) for role in Role) >= labels
        taught_by = Scorer(workspace).taught_by(TEACHERS)
        return is_pulled and not teachers_backlog(workspace, taught_by).front

    started = time.perf_counter()
    while not is_scored():
        time.sleep(0.2)
    ended, ranking = time.perf_counter(), published()
    while time.perf_counter() < ended + SECONDS_TO_PUBLISH:
        time.sleep(0.1)
        if published() != ranking:
            ended = time.perf_counter()
            break
    stopwatch.times["from Submit to suggestions"].append(1000 * (ended - started))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--tasks", type=int, default=300, help="how many to label")
    parser.add_argument("--learning", action="store_true")
    options = parser.parse_args()
    file, tasks = options.file, options.tasks
    entries = FileReader(Task.JMASA, file.parent).read(file, with_labels=True)
    truth = {entry.post.text: entry.post.aspects for _, entry in entries}
    stopwatch, stop, labelled = Stopwatch(), threading.Event(), []

    with tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        command = ["-m", "labeler", "--project", folder, "up", file, "--unlabelled", "--no-browser"]
        started = time.monotonic()
        up = subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE)
        try:
            up.stdout.readline()
            print(f"Ready to label after {time.monotonic() - started:.0f} s")
            running, workspace = project.status().running, Workspace(project.folder)
            secrets = json.loads((project.folder / "secrets.json").read_text())
            arguments = (project, running.backend_url, secrets["backend_password"], stopwatch, stop)
            prober = threading.Thread(target=probe, args=arguments, daemon=True)
            prober.start()
            headers = {"Authorization": f"Token {secrets['studio_token']}"}
            client = {"headers": headers, "trust_env": False, "timeout": 60}
            with httpx.Client(base_url=running.studio_url, **client) as studio:
                models = []
                while len(labelled) < tasks:
                    post_id, model = annotate(studio, truth, stopwatch)
                    labelled.append(post_id)
                    if model not in models:
                        models.append(model)
                        seconds = time.monotonic() - started
                        print(f"{model} from task {len(labelled)}, {seconds:.0f} s in")
                    if options.learning:
                        wait_until_learnt(workspace, len(labelled), stopwatch)
                    time.sleep(SECONDS_PER_LABEL)
            stop.set()
            prober.join()
        finally:
            up.send_signal(signal.SIGINT)
            up.wait()
        right = sum(post.aspects == truth[post.text] for post in project.posts(set(labelled)))
        print(f"{project.status().posts} posts, {len(labelled)} labels sent, {right} stored right")
    stopwatch.report()


if __name__ == "__main__":
    main()
