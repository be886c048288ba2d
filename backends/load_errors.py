"""The one message for a model that cannot be loaded."""

from labeler.core.errors import LabelerError


def load_error(name: object, cause: Exception | str, remedy: str) -> LabelerError:
    """Libraries explain at length, and their first line says what is wrong."""
    reason = str(cause).strip().partition("\n")[0].rstrip(".")
    return LabelerError(f"Cannot load the model {name}: {reason}. {remedy}")
