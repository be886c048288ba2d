"""The private Label Studio's process: its own command line, tied to labeler's lifetime."""

import pkgutil
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus
from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.http import HttpResponse, HttpResponseNotFound

from labeler.processes import collect_garbage_seldom, exit_with_parent
from labeler.templates import private_script

_SCRIPT_PATH = "/labeler.js"
_SECONDS_FOR_NEXT_TASK = 5

Respond = Callable[[Any], Any]


def without_tips(respond: Respond) -> Respond:
    """Django middleware. The tips page fetches from GitHub, and has no switch."""
    forget_deleted_predictions()  # here, since Django builds its middleware once its models exist
    return lambda request: (
        HttpResponseNotFound() if request.path.startswith("/heidi-tips") else respond(request)
    )


def with_our_script(respond: Respond) -> Respond:
    """Django middleware, which adds `private.js` to each page."""

    def with_script(request: Any) -> Any:
        if request.path == _SCRIPT_PATH:
            return HttpResponse(private_script(), content_type="text/javascript")
        response = respond(request)
        if not response.streaming and response.get("Content-Type", "").startswith("text/html"):
            tag = f'<script type="module" src="{_SCRIPT_PATH}"></script></head>'
            response.content = response.content.replace(b"</head>", tag.encode(), 1)
            response["Content-Length"] = len(response.content)
        return response

    return with_script


def waiting_for_next_task(respond: Respond) -> Respond:
    """Django middleware. A post that has just been skipped or refused needs a turn to come back.

    Without the wait, the screen would say that all tasks are completed, and never look again.
    """

    def wait(request: Any) -> Any:
        if request.GET.get("id") != "next_task":
            return respond(request)
        _ = request.body  # kept from now on, so that it can be read again
        deadline = time.monotonic() + _SECONDS_FOR_NEXT_TASK
        response = respond(request)
        while _is_early(response) and time.monotonic() < deadline:
            time.sleep(0.5)
            response = respond(request)
        return response

    return wait


def _is_early(response: Any) -> bool:
    """There is no task, or one so new that its marks, which are sent after it, have yet to come."""
    if response.status_code != HTTPStatus.OK:
        return bool(response.status_code == HTTPStatus.NOT_FOUND)
    age = datetime.now(UTC) - datetime.fromisoformat(response.data["created_at"])
    return not response.data["predictions"] and age.total_seconds() < _SECONDS_FOR_NEXT_TASK


def forget_deleted_predictions() -> None:
    """Let Submit succeed though the prediction that the task opened with has since been deleted."""
    from tasks.models import Prediction
    from tasks.serializers import AnnotationSerializer

    validated = AnnotationSerializer.to_internal_value

    def lenient(serializer: Any, data: Any) -> Any:
        shown = data.get("parent_prediction") if isinstance(data, dict) else None
        if isinstance(shown, int) and not Prediction.objects.filter(id=shown).exists():
            data = data | {"parent_prediction": None}
        return validated(serializer, data)

    AnnotationSerializer.to_internal_value = lenient


def main() -> None:
    exit_with_parent()
    collect_garbage_seldom()
    # Label Studio pins a django-environ that imports this, which Python 3.14 no longer has.
    vars(pkgutil)["find_loader"] = find_spec

    from label_studio import server

    sys.path.insert(0, server.LS_PATH)  # its settings import its apps by their bare names
    # No environment variable reaches these two. Without the first, a Submit that meets one of our
    # bulk imports can fail with "database is locked".
    settings.DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
    ours = without_tips, with_our_script, waiting_for_next_task
    settings.MIDDLEWARE[:0] = [f"labeler.studio.private.{each.__name__}" for each in ours]
    server.main()
