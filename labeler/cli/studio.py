"""Commands that involve Label Studio."""

import os
import signal
import sys
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labeler.cli.imports import import_summary, note_import_gaps
from labeler.cli.options import AsJson, Split, Unlabelled, open_project
from labeler.cli.output import counted, note, print_json
from labeler.cli.read_options import label_names, reads_posts
from labeler.templates import DEMO_POSTS

if TYPE_CHECKING:
    from labeler.files.reader import ReadOptions
    from labeler.loop.service import Ready


@reads_posts
def up(
    context: typer.Context,
    reading: ReadOptions,
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="Files to import first. With none and no project: the demo."),
    ] = None,
    split: Split = None,
    unlabelled: Unlabelled = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Open no browser.")] = False,
) -> None:
    """Import, then run Label Studio, the ML backend and the loop.

    Ctrl-C stops them all. Run it again to resume.
    """
    project = open_project(context)
    if not files and not project.exists:
        note("This is the demo. Give your own posts another folder, with --project DIR.")
        files = [DEMO_POSTS]
    if files:
        report = project.import_files(*files, split=split, unlabelled=unlabelled, **reading)
        note(import_summary(report))
        note_import_gaps(report)
    if not project.status().posts:
        note("The project has no posts. Add some with `labeler import FILE`, at any time.")

    def announce(ready: Ready) -> None:
        _announce(ready)
        if not no_browser:
            _open_browser(ready.page)

    with _until_interrupted():
        project.up(announce)


def serve(context: typer.Context) -> None:
    """Run the ML backend and the loop for a connected project."""
    with _until_interrupted():
        open_project(context).serve(_announce)


def _announce(ready: Ready) -> None:
    print(f"Label Studio  {ready.page}")
    if ready.login:
        print(f"Email         {ready.login.email}\nPassword      {ready.login.password}")
    print(f"Report        {ready.backend_url}/report")
    print(f"ML backend    {ready.backend_url}", flush=True)
    note("The report's user is labeler, with backend_password from the project's secrets.json.")
    note('Open that page and press "Label All Tasks". Ctrl-C stops labeler.')


def _open_browser(page: str) -> None:
    # With no desktop, webbrowser would take over this terminal with a text browser.
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        webbrowser.open(page)


@contextmanager
def _until_interrupted() -> Iterator[None]:
    """Treat `kill` and a closed terminal like Ctrl-C, which is the normal way to finish."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and not (
            name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN
        ):  # nohup
            signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        note("Stopped. Run the same command to resume.")


def connect(
    context: typer.Context,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="Your Label Studio's address.")],
    project_id: Annotated[
        int | None,
        typer.Option("--id", metavar="N", help="A project to adopt. Default: a new one."),
    ] = None,
    labels: Annotated[
        str,
        typer.Option(
            metavar="LIST",
            help="Its labels, where their names do not say: Good=POS,Meh=NEU,Bad=NEG.",
        ),
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Create or adopt a project in your own Label Studio.

    The token comes from LABEL_STUDIO_API_KEY, and may be a personal access token or a legacy one.
    """
    page = open_project(context).connect(url, project_id=project_id, labels=label_names(labels))
    if as_json:
        print_json({"project_url": page})
    else:
        print(page)
    note("Connected. `labeler serve` starts the loop.")


def sync(
    context: typer.Context,
    accept_deletions: Annotated[
        bool, typer.Option("--accept-deletions", help="Follow a mass deletion of annotations.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Pull labels and push the queue, once."""
    report = open_project(context).sync(accept_deletions=accept_deletions)
    if as_json:
        print_json(report)
    else:
        queue = f"Published the next {counted(report.published, 'post')}."
        print(
            f"Pulled {counted(report.revisions, 'label change')}.",
            queue if report.published else "The queue is up to date.",
        )
