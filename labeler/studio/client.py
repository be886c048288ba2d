"""The calls that labeler makes to Label Studio, all through its SDK."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import Any
from urllib.parse import quote, unquote

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from labeler.core.errors import StudioError
from labeler.pictures.download import DownloadError, get
from labeler.settings import LOOPBACK_NAMES
from labeler.studio.credentials import Credentials
from labeler.studio.payloads import StudioTask

BACKEND_TITLE = "labeler"
COMMUNITY = "Community"
LOWEST_SCORE_FIRST = "Uncertainty sampling"
_VERSIONS = "api/projects/{}/model-versions/"
_PAGE_SIZE = 250
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True, slots=True)
class StudioProject:
    id: int
    created_at: str
    label_config: str
    served_version: str | None
    """The predictions that annotators are given in order of score, if the project is set so."""
    totals: tuple[int, int, int]
    """Tasks, annotations and skips."""


def _never_retry(sdk_http: Any) -> None:
    """The SDK's retries would repeat an import. The loop repeats whole steps, safely.

    The SDK that Label Studio 1.23.0 pins takes this option only call by call.
    """
    request = sdk_http.request

    def once(*arguments: Any, request_options: Any = None, **options: Any) -> Any:
        chosen = (request_options or {}) | {"max_retries": 0}
        return request(*arguments, request_options=chosen, **options)

    sdk_http.request = once


class StudioClient:
    """`token` may be a legacy token or a personal access token."""

    def __init__(self, url: str, token: str) -> None:
        self.url = url
        is_local = httpx.URL(url).host in LOOPBACK_NAMES
        # A proxy from the environment cannot reach this machine's loopback, and would see posts.
        self._http = httpx.Client(
            timeout=_TIMEOUT_SECONDS,
            follow_redirects=True,
            trust_env=not is_local,
            event_hooks={"request": [self._stay_at_home]},
        )
        with self._calling("check the token"):
            self._sdk: Any = LabelStudio(
                # Without the slash, a personal access token meant for https://host/studio would
                # be refreshed at https://host/api.
                base_url=f"{url}/",
                api_key=token,
                httpx_client=self._http,
                timeout=_TIMEOUT_SECONDS,
            )
        _never_retry(self._sdk._client_wrapper.httpx_client)

    def close(self) -> None:
        self._http.close()

    def edition(self) -> str:
        """Community or Enterprise."""
        with self._calling("tell its version"):
            return str(self._request("GET", "api/version/").get("edition", COMMUNITY))

    def user_emails(self) -> dict[int, str]:
        with self._calling("list its users"):
            return {user["id"]: user["email"] for user in self._request("GET", "api/users/")}

    def create_project(self, title: str, label_config: str) -> StudioProject:
        with self._calling("create a project"):
            created = self._sdk.projects.create(
                title=title,
                label_config=label_config,
                sampling=LOWEST_SCORE_FIRST,
                enable_empty_annotation=False,
            )
        return self.project(created.id)

    def project(self, project_id: int) -> StudioProject:
        with self._calling(f"open project {project_id}"):
            found = self._sdk.projects.get(project_id)
        in_our_order = found.sampling == LOWEST_SCORE_FIRST and found.show_collab_predictions
        return StudioProject(
            id=found.id,
            created_at=found.created_at.isoformat(),
            label_config=found.label_config,
            served_version=found.model_version if in_our_order else None,
            totals=(
                found.task_number,
                found.total_annotations_number,
                found.skipped_annotations_number,
            ),
        )

    def set_config(self, project_id: int, label_config: str) -> None:
        with self._calling("update the labelling config"):
            self._sdk.projects.update(project_id, label_config=label_config)

    def serve_version(self, project_id: int, version: str) -> None:
        """Give annotators the tasks that have this version's predictions, lowest score first."""
        with self._calling("set the order of tasks"):
            self._sdk.projects.update(
                project_id,
                model_version=version,
                sampling=LOWEST_SCORE_FIRST,
                show_collab_predictions=True,
            )

    def last_change(self, project_id: int) -> str | None:
        """When a task or one of its annotations last changed, by Label Studio's clock."""
        query = {"ordering": ["-tasks:updated_at"]}
        with self._calling("list tasks"):
            newest = self._list(project_id, query, size=1, only="id,updated_at").items
        return newest[0].updated_at.isoformat() if newest else None

    def tasks(self, project_id: int, changed_since: datetime | None = None) -> Iterator[StudioTask]:
        conditions = []
        if changed_since is not None:
            moment = changed_since.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            conditions.append(_at_least("updated_at", "Datetime", moment))
        return map(_parsed, self._all(project_id, conditions, _PAGE_SIZE))

    def task_ids(self, project_id: int) -> set[int]:
        return {task.id for task in self._all(project_id, [], size=1000, only="id")}

    def _all(
        self, project_id: int, conditions: Sequence[Mapping[str, Any]], size: int, only: str = ""
    ) -> Iterator[Any]:
        """Each page starts after the last id. Numbered pages shift when a task is deleted."""
        first = 0
        while True:
            items = [*conditions, _at_least("id", "Number", first)]
            query = {"ordering": ["tasks:id"], "filters": {"conjunction": "and", "items": items}}
            with self._calling("list tasks"):
                page = self._list(project_id, query, size, only).items
            if not page:
                return
            yield from page
            first = page[-1].id + 1

    def task(self, project_id: int, task_id: int) -> StudioTask | None:
        with self._calling(f"read task {task_id}"):
            return next(map(_parsed, self._list(project_id, _selecting(task_id)).items), None)

    def task_data(self, project_id: int, task_id: int) -> dict[str, Any]:
        with self._calling(f"read task {task_id}"):
            found = self._list(project_id, _selecting(task_id), only="id,data").items
            if not found:
                raise ApiError(status_code=httpx.codes.NOT_FOUND, body={"detail": "it is gone"})
        return dict(found[0].data)

    def _list(
        self, project_id: int, query: Mapping[str, Any], size: int = _PAGE_SIZE, only: str = ""
    ) -> Any:
        """Even one task is read by listing. Up to Label Studio 1.22, the route for a single task
        turns an address such as s3://bucket/a.jpg into a link, which an update would then store.
        """
        fields = {"fields": "task_only", "include": only} if only else {}
        return self._sdk.tasks.list(
            project=project_id, query=json.dumps(query), page_size=size, resolve_uri=False, **fields
        )

    def import_tasks(self, project_id: int, data: Sequence[Mapping[str, Any]]) -> list[int]:
        return self._import(project_id, [{"data": each} for each in data])

    def import_task_for(self, project_id: int, data: Mapping[str, Any], annotator: str) -> int:
        """The Community edition cannot assign a task, so everyone else is said to have skipped."""
        others = (number for number, email in self.user_emails().items() if email != annotator)
        skips = [{"completed_by": x, "was_cancelled": True, "result": []} for x in others]
        [task_id] = self._import(project_id, [{"data": data, "annotations": skips}])
        self._update(task_id, is_labeled=False)  # an import counts the skips as labels
        return task_id

    def _import(self, project_id: int, tasks: Sequence[Mapping[str, Any]]) -> list[int]:
        with self._calling("import tasks"):
            reply = self._sdk.projects.import_tasks(project_id, request=tasks, return_task_ids=True)
        return list(reply.task_ids)

    def change_task_data(self, project_id: int, task_id: int, changes: Mapping[str, str]) -> None:
        # An update replaces all of `data`.
        self._update(task_id, data=self.task_data(project_id, task_id) | dict(changes))

    def give_to_two(self, task_id: int) -> None:
        """Let a second person have it. Label Studio never serves a task twice to the same one."""
        self._update(task_id, overlap=2, is_labeled=False)

    def close_task(self, task_id: int) -> None:
        """Label Studio serves it no more, and keeps what it holds."""
        self._update(task_id, is_labeled=True)

    def _update(self, task_id: int, **fields: Any) -> None:
        with self._calling(f"update task {task_id}"):
            self._sdk.tasks.update(str(task_id), **fields)

    def delete_tasks(self, project_id: int, task_ids: Sequence[int]) -> None:
        """With their annotations, drafts and predictions.

        The last goes by itself: if a batch empties a project, Label Studio deletes its tabs too.
        """
        action = {"id": "delete_tasks", "project": project_id}
        with self._calling("delete tasks"):
            # No batch is empty, which would stand for every task.
            for batch in batched(task_ids[:-1], _PAGE_SIZE, strict=False):
                chosen = {"selectedItems": {"all": False, "included": batch}}
                self._request("POST", "api/dm/actions/", params=action, json=chosen)
            for task_id in task_ids[-1:]:
                self._sdk.tasks.delete(str(task_id))

    def uploaded_file(self, path: str) -> bytes:
        """The token goes with it, so the path must stay among the files, and is not redirected."""
        if ".." in unquote(path.partition("?")[0]):
            raise DownloadError("its path leaves Label Studio's files")
        with self._calling("give a picture"):
            # The SDK's own helper for this cannot use a personal access token.
            headers = self._sdk._client_wrapper.get_headers()
            url = httpx.URL(self.url + quote(path, safe="/%?=&+"))
            answer = get(self._http, url, headers, url.host)
        if not isinstance(answer, bytes):
            raise DownloadError("Label Studio redirects it elsewhere")
        return answer

    def import_predictions(self, project_id: int, predictions: Sequence[Mapping[str, Any]]) -> None:
        with self._calling("import predictions"):
            created = self._sdk.projects.import_predictions(project_id, request=predictions).created
        # Label Studio drops the ones that it dislikes, and still reports success.
        if created != len(predictions):
            raise StudioError(
                f"Label Studio kept {created} of {len(predictions)} predictions. "
                "Check that the project's labelling config still has the scheme's names."
            )

    def prediction_versions(self, project_id: int) -> list[str]:
        with self._calling("list predictions"):
            return [str(name) for name in self._request("GET", _VERSIONS.format(project_id))]

    def delete_predictions(self, project_id: int, version: str) -> None:
        with self._calling("delete old predictions"):
            self._request("DELETE", _VERSIONS.format(project_id), json={"model_version": version})

    def _request(self, method: str, path: str, **body: Any) -> Any:
        """For routes that the SDK lacks, or whose replies it reads only from its own release."""
        reply = self._sdk._client_wrapper.httpx_client.request(path, method=method, **body)
        if not reply.is_success:
            raise ApiError(status_code=reply.status_code)
        return reply.json()

    def _stay_at_home(self, request: httpx.Request) -> None:
        """Refuse a redirect that leaves Label Studio's address, since the token would go along."""
        home, url = httpx.URL(f"{self.url}/"), request.url
        is_upgrade = (home.scheme, url.scheme, url.port) == ("http", "https", None)
        is_same_port = is_upgrade or (url.scheme, url.port) == (home.scheme, home.port)
        if not (url.host == home.host and is_same_port and url.path.startswith(home.path)):
            raise StudioError(
                f"Label Studio at {self.url} redirects to {url.copy_with(query=None)}. "
                "If it has moved, give its new address to `labeler connect`."
            )

    def serve_local_folder(self, project_id: int, path: str) -> None:
        with self._calling("share the pictures folder"):
            storages = self._sdk.import_storage.local
            if all(storage.path != path for storage in storages.list(project=project_id)):
                storages.create(project=project_id, path=path, title="labeler pictures")

    def register_backend(self, project_id: int, url: str, credentials: Credentials) -> None:
        """Point the project's ML backend and its webhook at `url`, which must be answering."""
        settings = {
            "project": project_id,
            "url": url,
            "title": BACKEND_TITLE,
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": credentials.user,
            "basic_auth_pass": credentials.password,
        }
        with self._calling(f"connect to the ML backend at {url}"):
            backends = self._sdk.ml.list(project=project_id)
            ours = next((each for each in backends if each.title == BACKEND_TITLE), None)
            if ours is None:
                self._sdk.ml.create(**settings)
            else:
                self._sdk.ml.update(ours.id, **settings)
            # Event webhooks get no Basic authentication unless it is among their own headers.
            hook = {
                "url": f"{url}/webhook",
                "headers": {"Authorization": credentials.header},
                "send_payload": False,
                "is_active": True,
            }
            urls = {hook["url"], f"{ours.url}/webhook" if ours else None}
            hooks = [x for x in self._sdk.webhooks.list(project=str(project_id)) if x.url in urls]
            if hooks:
                self._sdk.webhooks.update(hooks[0].id, **hook)
            else:
                self._sdk.webhooks.create(project=project_id, **hook)

    @contextmanager
    def _calling(self, purpose: str) -> Iterator[None]:
        try:
            yield
        except ApiError as error:
            raise StudioError(self._refusal(purpose, error), error.status_code) from None
        except json.JSONDecodeError:
            raise StudioError(
                f"{self.url} does not answer as Label Studio does. Check its address, and any "
                "login page or proxy in front of it."
            ) from None
        except httpx.HTTPError as error:
            raise StudioError(
                f"Cannot reach Label Studio at {self.url} ({error}). Check that it is running."
            ) from None

    def _refusal(self, purpose: str, error: ApiError) -> str:
        if error.status_code == httpx.codes.UNAUTHORIZED:
            return (
                f"Label Studio at {self.url} refused the token. Copy one from its "
                "Account & Settings page into LABEL_STUDIO_API_KEY."
            )
        body = error.body if isinstance(error.body, dict) else {}
        detail = body.get("validation_errors") or body.get("detail") or "no reason given"
        return (
            f"Label Studio at {self.url} would not {purpose} "
            f"(HTTP {error.status_code}: {str(detail)[:300]})."
        )


def _at_least(field: str, kind: str, value: object) -> dict[str, Any]:
    name = f"filter:tasks:{field}"
    return {"filter": name, "operator": "greater_or_equal", "type": kind, "value": value}


def _selecting(task_id: int) -> dict[str, Any]:
    return {"selectedItems": {"all": False, "included": [task_id]}}


def _parsed(task: Any) -> StudioTask:
    return StudioTask.model_validate(task.model_dump(warnings=False))
