"""The private Label Studio's process: its own command line, tied to labeler's lifetime."""

import sys
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import HttpResponseNotFound

from labeler.processes import exit_with_parent


def without_tips(respond: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Django middleware. The tips page fetches from GitHub, and has no switch."""
    forget_deleted_predictions()  # here, since Django builds its middleware once its models exist
    return lambda request: (
        HttpResponseNotFound() if request.path.startswith("/heidi-tips") else respond(request)
    )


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

    from label_studio import server

    sys.path.insert(0, server.LS_PATH)  # its settings import its apps by their bare names
    # No environment variable reaches these two. Without the first, a Submit that meets one of our
    # bulk imports can fail with "database is locked".
    settings.DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
    settings.MIDDLEWARE.insert(0, "labeler.studio.private.without_tips")
    server.main()


if __name__ == "__main__":
    main()
