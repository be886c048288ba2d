"""The `export` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from labeler.cli.options import open_project
from labeler.cli.output import counted, note

Format = Literal[
    "jsonl", "csv", "tsv", "xlsx", "parquet", "conll", "label-studio", "twitter", "huggingface"
]


def export(
    context: typer.Context,
    format: Annotated[
        Format | None,
        typer.Option(help="Default: by the suffix, where .json is twitter; otherwise jsonl."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Add the unlabelled posts.")] = False,
    few_shot: Annotated[
        Literal["train", "dev", "all"] | None,
        typer.Option("--set", help="Only the few-shot set. `all` is its train, dev and test."),
    ] = None,
    set_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The few-shot set with this name.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
    predictions: Annotated[
        bool | None,
        typer.Option(help="Add the model's, apart from labels. Default: only with --per-aspect."),
    ] = None,
    per_aspect: Annotated[
        bool, typer.Option("--per-aspect", help="A flat row for each aspect, by default as CSV.")
    ] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Leave it out. Repeat it, or give such as 'user*'."),
    ] = None,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Only ids and labels, with none of the text.")
    ] = False,
) -> None:
    """Write the labelled posts."""
    written = open_project(context).export(
        output or sys.stdout,
        format=format,
        unlabelled=everything,
        few_shot=few_shot,
        set_name=set_name,
        predictions=predictions,
        per_aspect=per_aspect,
        without=without or (),
        labels_only=labels_only,
    )
    note(f"Exported {counted(written, 'post')}.")
