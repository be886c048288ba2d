"""What several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.output import ProgressDisplay
from labeler.core.posts import Role

if TYPE_CHECKING:
    from labeler.project import Project

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Split = Annotated[
    Role | None,
    typer.Option(help="The new posts' role. Default: one in five is dev, the rest train."),
]
Unlabelled = Annotated[bool, typer.Option("--unlabelled", help="Leave out the files' labels.")]


def open_project(context: typer.Context) -> Project:
    from labeler.project import Project

    display = ProgressDisplay()
    context.call_on_close(display.close)
    return context.with_resource(Project(context.obj, progress=display))
