"""The command line: thin commands over `labeler.Project`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from labeler.cli import context as background
from labeler.cli import (
    corrections,
    export,
    imports,
    init,
    insights,
    model,
    quality,
    sample,
    scheme,
    simulate,
    status,
    studio,
)
from labeler.cli.output import last_words, start_notes
from labeler.core.errors import LabelerError
from labeler.processes import collect_garbage_seldom

app = typer.Typer(
    name="labeler",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("labeler"))
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    project: Annotated[
        Path,
        typer.Option(envvar="LABELER_PROJECT", metavar="DIR", help="The project's folder."),
    ] = Path("labeler-project"),
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run the models' batches on this Ray cluster."),
    ] = None,
    log_format: Annotated[
        Literal["text", "json"],
        typer.Option(envvar="LABELER_LOG_FORMAT", help="How notes and errors go to stderr."),
    ] = "text",
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Label aspect sentiment in posts with pictures, in Label Studio, over GMP's suggestions."""
    context.obj = project
    start_notes(as_json=log_format == "json")
    if cluster is not None:
        os.environ["LABELER_CLUSTER"] = cluster  # so that the loop's own processes have it too


app.command()(studio.up)
app.command()(init.init)
app.add_typer(scheme.commands, name="scheme")
app.command("import")(imports.import_files)
app.add_typer(corrections.imports, name="imports")
app.command()(corrections.remove)
app.command()(corrections.problems)
app.command()(studio.connect)
app.command()(studio.serve)
app.command()(studio.sync)
app.command()(sample.sample)
app.command()(model.retrain)
app.command()(model.pictures)
app.command()(model.download)
app.add_typer(background.commands, name="context")
app.command()(model.predict)
app.command()(model.evaluate)
app.command()(status.status)
app.command()(quality.annotators)
app.command()(quality.review)
app.command()(insights.insights)
app.command()(quality.report)
app.add_typer(model.models, name="models")
app.command()(export.export)
app.command()(simulate.simulate)


def main(arguments: list[str] | None = None) -> None:
    collect_garbage_seldom()
    start_notes()
    try:
        app(arguments, prog_name="labeler")
    except (LabelerError, OSError) as error:
        sys.exit(last_words(str(error)))
