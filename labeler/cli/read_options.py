"""The options of every command that reads a file of posts."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from labeler.files.reader import ReadOptions


def label_names(listed: str) -> dict[str, str]:
    entries = (entry.rpartition("=") for entry in listed.split(",") if entry.strip())
    return {label.strip(): sentiment.strip() for label, _, sentiment in entries}


def _column(holds: str) -> Any:
    return typer.Option(metavar="NAME", help=f"The column of {holds}, if its name is unusual.")


def _options(
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Folder of the pictures. Default: the file's own folder."),
    ] = None,
    captions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON object of picture names and captions.")
    ] = None,
    text_column: Annotated[str | None, _column("the text")] = None,
    image_column: Annotated[str | None, _column("the picture")] = None,
    id_column: Annotated[str | None, _column("the post's id")] = None,
    label_column: Annotated[str | None, _column("the sentiment")] = None,
    aspect_column: Annotated[str | None, _column("the aspect's words")] = None,
    category_column: Annotated[str | None, _column("the aspect's category")] = None,
    caption_column: Annotated[str | None, _column("the picture's caption")] = None,
    annotator_column: Annotated[str | None, _column("who gave the label")] = None,
    labels: Annotated[
        str, typer.Option(metavar="LIST", help="Labels whose names do not say: 0=NEG,1=NEU,2=POS.")
    ] = "",
    format: Annotated[
        str | None,
        typer.Option(
            metavar="F",
            help="If the suffix misleads: csv, xlsx, json, jsonl, parquet, xml, conll, apc, "
            "tuples, lines.",
        ),
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: UTF-8, UTF-16 or Windows-1252, as it fits."),
    ] = None,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Take the good rows of a file that has bad ones.")
    ] = False,
) -> ReadOptions:
    columns = {"text": text_column, "image": image_column, "id": id_column}
    columns |= {"sentiment": label_column, "aspect": aspect_column, "caption": caption_column}
    columns |= {"annotator": annotator_column, "category": category_column}
    return {
        "images": images,
        "captions": captions,
        "columns": {field: name for field, name in columns.items() if name is not None},
        "labels": label_names(labels),
        "format": format,
        "encoding": encoding,
        "skip_bad": skip_bad,
    }


def reads_posts(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options above. It gets them together, as its parameter `reading`."""
    # ReadOptions is not imported until a command needs it.
    added, given = (
        inspect.signature(each, annotation_format=Format.FORWARDREF).parameters
        for each in (_options, command)
    )
    own = [x for x in given.values() if x.name != "reading"]

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        command(reading=_options(**{name: arguments.pop(name) for name in added}), **arguments)

    parameters = [*own, *added.values()]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options
