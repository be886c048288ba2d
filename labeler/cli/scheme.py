"""The `scheme` commands, and the options that they share with `init`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table
from labeler.core.errors import LabelerError

if TYPE_CHECKING:
    from collections.abc import Callable

    from labeler.project import Project

Labels = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="From 2 to 12 labels. A new project has POS,NEU,NEG."),
]
Categories = Annotated[
    str | None, typer.Option(metavar="A,B", help="Up to 50 categories, such as food,service,price.")
]
Descriptions = Annotated[
    list[str] | None,
    typer.Option(
        "--describe",
        metavar="NAME=TEXT",
        help="What a label or category means, for annotators and the teachers. Repeatable.",
    ),
]
Guideline = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A text file for annotators and the LLM teacher."),
]
Language = Annotated[
    str | None,
    typer.Option(
        metavar="CODE",
        help="The posts' language, such as es, or mul for several. Default: the first import's.",
    ),
]
Name = Annotated[str, typer.Argument(help="A label or category.")]

commands = typer.Typer(invoke_without_command=True)


def descriptions_of(given: list[str] | None) -> dict[str, str]:
    if bad := next((each for each in given or () if "=" not in each), None):
        raise LabelerError(f"--describe takes NAME=TEXT, and got {bad[:60]!r}.")
    return {x.strip(): y.strip() for x, _, y in (each.partition("=") for each in given or ())}


@commands.callback()
def scheme(context: typer.Context, as_json: AsJson = False) -> None:
    """Show or change the labels, categories, guideline and language."""
    if context.invoked_subcommand is None and as_json:
        print_json(asdict(open_project(context).scheme))
    elif context.invoked_subcommand is None:
        _show(open_project(context))


@commands.command("set")
def set_scheme(
    context: typer.Context,
    labels: Labels = None,
    categories: Categories = None,
    describe: Descriptions = None,
    guideline: Guideline = None,
    language: Language = None,
) -> None:
    """Replace parts of the scheme. A name that is in use cannot be left out."""
    _change(
        context,
        lambda project: project.set_scheme(
            labels=labels,
            categories=categories,
            descriptions=descriptions_of(describe),
            guideline=guideline,
            language=language,
        ),
    )


@commands.command()
def add(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The new name.")],
    description: Annotated[str, typer.Argument(help="What it means.")] = "",
    category: Annotated[bool, typer.Option("--category", help="Add a category.")] = False,
) -> None:
    """Add a label, or a category."""
    _change(context, lambda project: project.add_to_scheme(name, description, category=category))


@commands.command()
def rename(
    context: typer.Context, old: Name, new: Annotated[str, typer.Argument(help="Its new name.")]
) -> None:
    """Rename a label or category. Files and models with the old name still work."""
    _change(context, lambda project: project.rename_in_scheme(old, new))


@commands.command()
def merge(
    context: typer.Context,
    old: Name,
    into: Annotated[str, typer.Argument(help="The one that takes its posts.")],
) -> None:
    """Count one label as another, or one category as another."""
    _change(context, lambda project: project.merge_in_scheme(old, into))


@commands.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a label or category that no post has."""
    _change(context, lambda project: project.remove_from_scheme(name))


def _change(context: typer.Context, edit: Callable[[Project], None]) -> None:
    project = open_project(context)
    served, problems = (project.serving, len(project.problems())) if project.exists else (None, 0)
    edit(project)
    _show(project)
    if served and project.serving != served:
        note(f"{served} lacks the new names, so it no longer serves. Run `labeler retrain`.")
    if (new := len(project.problems()) - problems) > 0:
        note(f"That set aside {counted(new, 'label')}. `labeler problems` says what to do.")


def _show(project: Project) -> None:
    found = project.scheme
    for heading, names in (("Label", found.labels), ("Category", found.categories)):
        earlier = ([x for x, now in found.renamed.items() if now == name] for name in names)
        rows = zip(names, map(found.description, names), map(", ".join, earlier), strict=True)
        if names:
            print_table((heading, "Description", "Earlier names" * bool(found.renamed)), rows)
            print()
    print(f"Language   {project.settings.scheme.language or 'Not set, so English'}")
    print(f"Guideline  {counted(len(found.guideline), 'character') if found.guideline else 'None'}")
