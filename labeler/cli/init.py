"""The `init` command."""

from typing import Annotated

import typer

from labeler.cli.options import open_project
from labeler.core.scheme import AspectKinds
from labeler.core.tasks import TaskKind


def init(
    context: typer.Context,
    task: Annotated[
        TaskKind,
        typer.Option(
            help="jmasa: aspects and their sentiments. mate: aspects alone. "
            "masc: the sentiments of aspects that come with the posts. "
            "sentence: one sentiment per post."
        ),
    ] = TaskKind.JMASA,
    aspects: Annotated[
        AspectKinds,
        typer.Option(
            help="What counts as an aspect, until your labels show it. names: people, places and "
            "brands. things: what a review judges, such as food or battery. auto: judged from "
            "the posts."
        ),
    ] = "auto",
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="An SQLite or PostgreSQL URL.")
    ] = None,
) -> None:
    """Create a project, to change its settings before anything else."""
    project = open_project(context)
    project.init(task=task, aspects=aspects, database=database)
    print(f"Created a project. Its settings are in {project.folder / 'labeler.toml'}.")
