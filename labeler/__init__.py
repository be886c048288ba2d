"""Label aspect sentiment in posts with pictures, with Label Studio and GMP."""

from typing import TYPE_CHECKING

from labeler.core.errors import LabelerError
from labeler.core.posts import Aspect, Post, Role, Span
from labeler.core.scheme import Sentiment

if TYPE_CHECKING:
    from pathlib import Path

    from labeler.models.exported import Model
    from labeler.project import Project

__all__ = ["Aspect", "LabelerError", "Post", "Project", "Role", "Sentiment", "Span", "load"]


def load(folder: str | Path, *, device: str = "auto") -> Model:
    """The model that `labeler models export` wrote to `folder`."""
    from labeler.models.exported import Model

    return Model(folder, device=device)


def __getattr__(name: str) -> object:
    # On first use, so that `labeler --help` does not wait for SQLAlchemy.
    if name == "Project":
        from labeler.project import Project

        return Project
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
