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
        Literal["train", "dev"] | None, typer.Option("--set", help="Only the few-shot set.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
    predictions: Annotated[
        bool, typer.Option("--predictions", help="Add the model's predictions, apart from labels.")
    ] = False,
) -> None:
    """Write the labelled posts."""
    written = open_project(context).export(
        output or sys.stdout,
        format=format,
        unlabelled=everything,
        few_shot=few_shot,
        predictions=predictions,
    )
    note(f"Exported {counted(written, 'post')}.")
