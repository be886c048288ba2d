"""Real Label Studio and `labeler serve`, with a relay each way and scripted annotators."""

import os
import random
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from itertools import count

import httpx
from annotator import LOGIN, api_client, marking
from relay import relay_to
from sqlalchemy import select
from support import wait_for

from labeler.store import tables
from labeler.studio.access import backend_credentials
from labeler.studio.address import LOOPBACK
from labeler.studio.launcher import PrivateStudio
from labeler.studio.server import listen
from labeler.workspace import Workspace


def free_port():
    with listen(LOOPBACK, 0, setting="port", insist=True) as probe:
        return probe.getsockname()[1]


class Rig(ExitStack):
    """`start` runs a labeler command. The rig runs a Label Studio of its own in `studio_folder`."""

    def __init__(self, project, folder, studio_folder, start, seed=0, **settings):
        super().__init__()
        self.project, self.folder, self.random = project, folder, random.Random(seed)
        self._start, self._studio_folder, self._settings = start, studio_folder, settings
        self._studio_port, self._numbers = free_port(), count()
        self.studio = self.serve = None
        self.submitted, self.refused, self.lost_with_task = [], [], {}
        self.allowed = 0
        """How many labels the annotators may have submitted by now."""
        self._untouched, self._stop = [], threading.Event()

    def open(self):
        self.restart_studio()
        self.callback(lambda: self.studio.stop())
        self.lead = self.enter_context(api_client(self.studio.url, LOGIN.token))
        port = free_port()
        self.to_studio = self.enter_context(relay_to(self.studio.url))
        self.to_backend = self.enter_context(relay_to(f"http://{LOOPBACK}:{port}"))
        self.id = int(self.project.connect(self.to_studio.url).split("/")[-2])
        self.posts = self.project.status().posts
        self.workspace = Workspace(self.project.folder)
        self.backend = self.enter_context(api_client(f"http://{LOOPBACK}:{port}"))
        self.backend.headers["Authorization"] = backend_credentials(self.workspace).header
        self._settings |= {"LABELER_SERVER__PORT": str(port)}
        self._settings |= {"LABELER_SERVER__PUBLIC_URL": self.to_backend.url}
        self.restart()
        self.callback(lambda: self.serve.process.kill())
        self.callback(self._stop.set)
        self.wait_until_up()

    def restart(self, **settings):
        if self.serve:
            self.serve.process.kill()
            self.serve.process.wait()
        self.serve = self._start(self.project.folder, "serve", **self._settings | settings)

    def wait_until_up(self):
        self.serve.printed("ML backend")

    def restart_studio(self):
        if self.studio:
            self.studio.stop()  # it ends at once, as if killed
        folder = self._studio_folder
        self.studio = PrivateStudio(folder, [self._studio_port], LOGIN, folder / "log")
        self.studio.wait_until_ready()

    def command(self, *arguments, **environment):
        return subprocess.Popen(
            [sys.executable, "-m", "labeler", "--project", self.project.folder, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
        )

    def api(self, method, path, body=None):
        reply = self.lead.request(method, path, json=body)
        assert reply.is_success, reply.text[:500]
        return reply.json() if reply.content else None

    def new_name(self):
        return f"extra{next(self._numbers)}"

    def pause(self, longest):
        time.sleep(self.random.uniform(0, longest))

    def force_a_ranking(self):
        self.api("PATCH", f"/api/projects/{self.id}/", {"sampling": "Uniform sampling"})

    def names_problem(self, words):
        wait_for(lambda: any(words in each for each in self.project.status().problems), 120)

    def annotate(self, person, seconds_per_label=0):
        """Work the label stream in a thread, which keeps a task open while it has to wait."""

        def label_one():
            reply = person.get(f"/api/projects/{self.id}/next/")
            if not reply.is_success:
                return self._stop.wait(0.5)
            task = reply.json()
            self._stop.wait(seconds_per_label * random.uniform(0.5, 1.5))
            while len(self.submitted) >= self.allowed:
                if self._stop.wait(0.05):
                    return None
            shown = next((each["id"] for each in task["predictions"]), None)
            body = {
                "result": marking(("POS", "NEU", "NEG")[task["id"] % 3]),
                "parent_prediction": shown,
            }
            reply = person.post(f"/api/tasks/{task['id']}/annotations/", json=body)
            if not reply.is_success:
                return self.refused.append(reply.text[:300])
            self.submitted.append((task["id"], reply.json()["id"]))
            return self._untouched.append(self.submitted[-1])

        def work():
            while not self._stop.is_set():
                try:
                    label_one()
                except httpx.HTTPError, RuntimeError:  # Label Studio is restarting, or closed
                    self._stop.wait(0.5)

        threading.Thread(target=work, daemon=True).start()

    def label_some(self):
        """Let three more labels through, if the queue has any."""
        wanted = len(self.submitted) + 3
        self.allowed = max(self.allowed, wanted)
        with suppress(AssertionError):
            wait_for(lambda: len(self.submitted) >= wanted, 5)

    def take_labelled(self, pulled=False):
        """A task and its annotation that no fault has had yet."""

        def choices():
            stored = self.history() if pulled else None
            return [each for each in self._untouched[:] if stored is None or each in stored]

        self.allowed = max(self.allowed, len(self.submitted) + 1)
        chosen = self.random.choice(wait_for(choices, 120))
        self._untouched.remove(chosen)
        return chosen

    def history(self):
        """Our revisions, by task and annotation."""
        found = defaultdict(list)
        query = select(tables.label_revisions).where(tables.label_revisions.c.task.is_not(None))
        with self.workspace.database.read() as connection:
            for row in connection.execute(query.order_by("id")):
                found[tuple(map(int, row.source.split(":")[-2:]))].append(row)
        return found

    def tasks_in_studio(self):
        return self.api("GET", f"/api/projects/{self.id}/export?download_all_tasks=true")
