"""Label aspect sentiment in posts with pictures, with Label Studio and GMP."""

from typing import TYPE_CHECKING

from labeler.core.errors import LabelerError
from labeler.core.posts import Aspect, Post, Role, Span
from labeler.core.scheme import Sentiment

if TYPE_CHECKING:
    from labeler.project import Project

__all__ = ["Aspect", "LabelerError", "Post", "Project", "Role", "Sentiment", "Span"]


def __getattr__(name: str) -> object:
    # On first use, so that `labeler --help` does not wait for SQLAlchemy.
    if name == "Project":
        from labeler.project import Project

        return Project
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
