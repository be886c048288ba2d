"""The `init` command."""

from typing import Annotated

import typer

from labeler.cli import scheme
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
    labels: scheme.Labels = None,
    categories: scheme.Categories = None,
    describe: scheme.Descriptions = None,
    guideline: scheme.Guideline = None,
    language: scheme.Language = None,
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="An SQLite or PostgreSQL URL.")
    ] = None,
) -> None:
    """Create a project with your own task, labels, categories or language."""
    project = open_project(context)
    project.init(
        task=task,
        aspects=aspects,
        database=database,
        labels=labels,
        categories=categories,
        descriptions=scheme.descriptions_of(describe),
        guideline=guideline,
        language=language,
    )
    print(f"Created a project. Its settings are in {project.folder / 'labeler.toml'}.")
