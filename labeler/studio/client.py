"""The calls that labeler makes to Label Studio, all through its SDK."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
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
LOWEST_SCORE_FIRST = "Uncertainty sampling"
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
            # The SDK's retries would repeat an import. The loop repeats whole steps, safely.
            self._sdk: Any = LabelStudio(
                base_url=url,
                api_key=token,
                httpx_client=self._http,
                timeout=_TIMEOUT_SECONDS,
                max_retries=0,
            )

    def close(self) -> None:
        self._http.close()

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
        query = json.dumps({"ordering": ["-tasks:updated_at"]})
        with self._calling("list tasks"):
            newest = self._sdk.tasks.list(
                project=project_id,
                query=query,
                page_size=1,
                fields="task_only",
                include="id,updated_at",
            ).items
        return newest[0].updated_at.isoformat() if newest else None

    def tasks(self, project_id: int, changed_since: datetime | None = None) -> Iterator[StudioTask]:
        query: dict[str, Any] = {"ordering": ["tasks:id"]}
        if changed_since is not None:
            condition = {
                "filter": "filter:tasks:updated_at",
                "operator": "greater_or_equal",
                "type": "Datetime",
                "value": changed_since.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            }
            query["filters"] = {"conjunction": "and", "items": [condition]}
        with self._calling("list tasks"):
            for task in self._sdk.tasks.list(
                project=project_id,
                query=json.dumps(query),
                page_size=_PAGE_SIZE,
                resolve_uri=False,
            ):
                yield StudioTask.model_validate(task.model_dump(warnings=False))

    def import_tasks(self, project_id: int, data: Sequence[Mapping[str, Any]]) -> list[int]:
        with self._calling("import tasks"):
            reply = self._sdk.projects.import_tasks(
                project_id, request=[{"data": each} for each in data], return_task_ids=True
            )
        return list(reply.task_ids)

    def has_task(self, task_id: int) -> bool:
        try:
            self.task_data(task_id)
        except StudioError as error:
            if error.status == httpx.codes.NOT_FOUND:
                return False
            raise
        return True

    def task_data(self, task_id: int) -> dict[str, Any]:
        with self._calling(f"read task {task_id}"):
            unresolved = {"additional_query_parameters": {"resolve_uri": "false"}}
            return dict(self._sdk.tasks.get(str(task_id), request_options=unresolved).data)

    def change_task_data(self, task_id: int, changes: Mapping[str, str]) -> None:
        data = self.task_data(task_id) | dict(changes)  # an update replaces all of `data`
        with self._calling(f"update task {task_id}"):
            self._sdk.tasks.update(str(task_id), data=data)

    def give_to_two(self, task_id: int) -> None:
        """Label Studio never serves a task to someone who has annotated it."""
        with self._calling(f"update task {task_id}"):
            self._sdk.tasks.update(str(task_id), overlap=2, is_labeled=False)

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
                "Check that the project's labelling config still has its three labels."
            )

    def prediction_versions(self, project_id: int) -> list[str]:
        with self._calling("list predictions"):
            return [str(name) for name in self._versions_call("GET", project_id)]

    def delete_predictions(self, project_id: int, version: str) -> None:
        with self._calling("delete old predictions"):
            self._versions_call("DELETE", project_id, json={"model_version": version})

    def _versions_call(self, method: str, project_id: int, **body: Any) -> Any:
        """The SDK has no method for this route."""
        path = f"api/projects/{project_id}/model-versions/"
        reply = self._sdk._client_wrapper.httpx_client.request(path, method=method, **body)
        if not reply.is_success:
            raise ApiError(status_code=reply.status_code)
        return reply.json()

    def _stay_at_home(self, request: httpx.Request) -> None:
        """A redirect could take the token along, in the body that refreshes it."""
        home, url = httpx.URL(self.url), request.url
        is_upgrade = (home.scheme, url.scheme, url.port) == ("http", "https", None)
        if url.host != home.host or not (
            is_upgrade or (url.scheme, url.port) == (home.scheme, home.port)
        ):
            raise StudioError(
                f"Label Studio at {self.url} redirects to {url.scheme}://{url.netloc.decode()}. "
                "If that is its address now, give it to `labeler connect`."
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
