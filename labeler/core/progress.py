"""How long work reports its progress, without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the activity's name, the units done, and their total where that is known."""


def silent(activity: str, done: int, total: int | None) -> None:
    """Report to nobody."""
