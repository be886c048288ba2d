"""Label Studio in memory, for quick tests of everything that talks to it.

    studio = connect_fake(project, monkeypatch)
    project.sync()
    ann = studio.annotator("ann@example.com")
    ann.submit(ann.next_task().id, marking("POS"))
    project.sync()

`FakeStudio` stands in for `StudioClient`, and `FakeAnnotator` for a person at the screen.
tests/integration/test_client_contract.py runs the same tests on them and on the real ones.
"""

import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

from labeler.core.errors import StudioError
from labeler.pictures.download import DownloadError
from labeler.studio import access
from labeler.studio.client import StudioProject
from labeler.studio.payloads import StudioTask

LEAD = "lead@example.com"
"""The user whose token labeler has."""


def connect_fake(project, monkeypatch, config=None, tasks=(), labels=None):
    """Connect to a new Label Studio project or, given a `config`, adopt one that has `tasks`."""
    studio = FakeStudio()
    monkeypatch.setattr(access, "_client", lambda url, token: studio)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "a-token")
    project_id = config and studio.create_project("Theirs", config).id
    if tasks:
        studio.import_tasks(project_id, tasks)
    project.connect(studio.url, project_id=project_id, labels=labels)
    return studio


def marking(label, start=0, end=2, tags=("aspect", "text")):
    """A result with one span. `tags` name the Labels tag and its Text."""
    value = {"start": start, "end": end, "labels": [label]}
    return [{"from_name": tags[0], "to_name": tags[1], "type": "labels", "value": value}]


@dataclass
class _Project:
    created_at: datetime
    config: str
    served_version: str | None = None


@dataclass
class _Task:
    id: int
    project_id: int
    data: dict
    created_at: datetime
    updated_at: datetime
    overlap: int = 1
    is_labeled: bool = False
    annotations: list = field(default_factory=list)
    predictions: list = field(default_factory=list)
    open_for: set = field(default_factory=set)

    @property
    def answers(self):
        return [each for each in self.annotations if not each["was_cancelled"]]


class FakeStudio:
    url = "http://127.0.0.1:1"

    def __init__(self):
        self.calls = Counter()
        """How often labeler called each method."""
        self.is_down = False
        self.backends = {}
        self._projects, self._tasks, self._users = {}, {}, {LEAD: 1}
        self._ids, self._time = count(1), datetime.now(UTC)

    # For tests.

    @property
    def project_id(self):
        """Of the newest project."""
        return max(self._projects)

    def annotator(self, email=LEAD, project_id=None):
        self._users.setdefault(email, len(self._users) + 1)
        return FakeAnnotator(self, email, project_id or self.project_id)

    def all_tasks(self):
        return [_listed(task) for task in self._of(self.project_id)]

    # The methods of StudioClient.

    def close(self):
        pass

    def edition(self):
        self._call("edition")
        return "Community"

    def user_emails(self):
        self._call("user_emails")
        return {number: email for email, number in self._users.items()}

    def create_project(self, title, label_config):
        self._call("create_project")
        self._projects[len(self._projects) + 1] = _Project(self._now(), label_config)
        return self.project(self.project_id)

    def project(self, project_id):
        self._call("project")
        found, tasks = _found(self._projects, project_id), self._of(project_id)
        answers = sum(len(task.answers) for task in tasks)
        totals = len(tasks), answers, sum(len(task.annotations) for task in tasks) - answers
        created = found.created_at.isoformat()
        return StudioProject(project_id, created, found.config, found.served_version, totals)

    def set_config(self, project_id, label_config):
        self._call("set_config")
        self._projects[project_id].config = label_config

    def serve_version(self, project_id, version):
        self._call("serve_version")
        if version not in self._versions(project_id):
            raise StudioError("There is no such version.", 400)
        self._projects[project_id].served_version = version

    def last_change(self, project_id):
        self._call("last_change")
        return max((task.updated_at.isoformat() for task in self._of(project_id)), default=None)

    def tasks(self, project_id, changed_since=None):
        self._call("tasks")
        for task in self._of(project_id):
            if changed_since is None or task.updated_at >= changed_since:
                yield _listed(task)

    def task_ids(self, project_id):
        self._call("task_ids")
        return {task.id for task in self._of(project_id)}

    def task(self, project_id, task_id):
        self._call("task")
        return next((_listed(x) for x in self._of(project_id) if x.id == task_id), None)

    def task_data(self, project_id, task_id):
        self._call("task_data")
        return deepcopy(_found({x.id: x for x in self._of(project_id)}, task_id).data)

    def import_tasks(self, project_id, data):
        self._call("import_tasks")
        config = self._projects[project_id].config
        for each in data:
            for key in re.findall(r'<(?=[^>]*\bname=)[^>]*\bvalue="\$([\w.]+)"', config):
                _check_has(each, key)
        # On SQLite, Label Studio gives the id of a deleted task again if it was the newest.
        ids = range(first := max(self._tasks, default=0) + 1, first + len(data))
        for number, each in zip(ids, data, strict=True):
            now = self._now()
            self._tasks[number] = _Task(number, project_id, deepcopy(dict(each)), now, now)
        return list(ids)

    def import_task_for(self, project_id, data, annotator):
        [task_id] = self.import_tasks(project_id, [data])
        for email in self._users.keys() - {annotator}:
            self.annotator(email, project_id).skip(task_id)
        return task_id

    def change_task_data(self, project_id, task_id, changes):
        self._call("change_task_data")
        self._changed(task_id).data |= changes

    def give_to_two(self, task_id):
        self._call("give_to_two")
        task = self._changed(task_id)
        task.overlap, task.is_labeled = 2, False

    def close_task(self, task_id):
        self._call("close_task")
        self._changed(task_id).is_labeled = True

    def delete_tasks(self, project_id, task_ids):
        self._call("delete_tasks")
        for task_id in task_ids:
            self.delete_task(task_id)

    def delete_task(self, task_id):
        """As a person does it."""
        del self._tasks[_found(self._tasks, task_id).id]

    def uploaded_file(self, path):
        self._call("uploaded_file")
        raise DownloadError("HTTP 404")

    def import_predictions(self, project_id, predictions):
        self._call("import_predictions")
        for each in predictions:
            task = _found(self._tasks, each["task"], status=400)
            if not 0 <= each["score"] <= 1:
                raise StudioError("Label Studio kept only some of the predictions.")
            task.predictions.append(deepcopy(dict(each)) | {"id": next(self._ids)})

    def prediction_versions(self, project_id):
        self._call("prediction_versions")
        return self._versions(project_id)

    def delete_predictions(self, project_id, version):
        self._call("delete_predictions")
        for task in self._of(project_id):
            task.predictions = [x for x in task.predictions if x["model_version"] != version]

    def serve_local_folder(self, project_id, path):
        self._call("serve_local_folder")

    def register_backend(self, project_id, url, credentials):
        self._call("register_backend")
        self.backends[project_id] = url

    def _call(self, name):
        self.calls[name] += 1
        if self.is_down:
            raise StudioError(f"Cannot reach Label Studio at {self.url}. Check that it is running.")

    def _now(self):
        """Each event comes a second after the last."""
        self._time += timedelta(seconds=1)
        return self._time

    def _of(self, project_id):
        return [task for task in self._tasks.values() if task.project_id == project_id]

    def _versions(self, project_id):
        return [*{x["model_version"] for task in self._of(project_id) for x in task.predictions}]

    def _changed(self, task_id):
        task = _found(self._tasks, task_id)
        task.updated_at = self._now()
        return task


class FakeAnnotator:
    def __init__(self, studio, email, project_id):
        self.email, self._studio, self._project_id = email, studio, project_id
        self._id = studio._users[email]
        self._shown = {}

    def next_task(self):
        """What Label All Tasks gives, with the prediction that it shows. None at the end."""
        version = self._studio._projects[self._project_id].served_version

        def shown(task):
            return [x for x in task.predictions if x["model_version"] == version]

        def place(task):
            return self._id not in task.open_for, min((x["score"] for x in shown(task)), default=2)

        task = min(filter(self._may_have, self._studio._of(self._project_id)), key=place, default=0)
        if not task:
            return None
        task.open_for.add(self._id)
        self._shown[task.id] = next((x["id"] for x in shown(task)), None)
        return _listed(task).model_copy(update={"predictions": deepcopy(shown(task))})

    def submit(self, task_id, result, **fields):
        """Return the annotation's id."""
        return self._annotate(task_id, result, **fields)

    def skip(self, task_id):
        return self._annotate(task_id, [], was_cancelled=True)

    def update(self, annotation_id, **changes):
        """Change anyone's annotation: its `result`, `ground_truth` or `was_cancelled`."""
        task, annotation = self._find(annotation_id)
        if changes.get("ground_truth"):
            for other in task.annotations:
                other["ground_truth"] = False
        annotation |= deepcopy(changes) | {"updated_by": self._id, "updated_at": task.updated_at}
        task.is_labeled = len(task.answers) >= task.overlap

    def delete(self, annotation_id):
        task, annotation = self._find(annotation_id)
        task.annotations.remove(annotation)
        task.is_labeled = len(task.answers) >= task.overlap

    def _may_have(self, task):
        has_had_it = any(each["completed_by"] == self._id for each in task.annotations)
        takers = len(task.answers) + len(task.open_for)
        is_free = self._id in task.open_for or takers < task.overlap
        return is_free and not has_had_it and not task.is_labeled

    def _annotate(self, task_id, result, **fields):
        task = self._studio._changed(task_id)
        annotation = {
            "id": next(self._studio._ids),
            "result": deepcopy(result),
            "was_cancelled": False,
            "ground_truth": False,
            "completed_by": self._id,
            "updated_by": self._id,
            "created_username": f" {self.email}, {self._id}",
            "lead_time": 2.0,
            "parent_prediction": self._shown.get(task_id),
            "created_at": task.updated_at,
            "updated_at": task.updated_at,
        }
        task.annotations.append(annotation | fields)
        task.open_for.discard(self._id)
        task.is_labeled = len(task.answers) >= task.overlap
        return annotation["id"]

    def _find(self, annotation_id):
        pairs = {y["id"]: (x.id, y) for x in self._studio._tasks.values() for y in x.annotations}
        task_id, annotation = pairs[annotation_id]
        return self._studio._changed(task_id), annotation


def _listed(task):
    return StudioTask.model_validate(deepcopy(vars(task)))


def _found(by_id, number, status=404):
    if number not in by_id:
        raise StudioError(f"Label Studio has no {number}.", status)
    return by_id[number]


def _check_has(data, key):
    for part in key.split("."):
        if not isinstance(data, dict) or data.get(part) is None:
            raise StudioError(f"The task's data has no {key}.", 400)
        data = data[part]
