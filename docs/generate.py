"""Write the reference parts of three pages from the code: `make docs`."""

import inspect
import json
import re
from annotationlib import Format, get_annotations
from pathlib import Path

from typer import Context
from typer.main import get_command

from labeler import Project
from labeler.cli import app
from labeler.cli.read_options import reads_posts
from labeler.settings import setting_fields

DOCS = Path(__file__).parent
MARK = "<!-- The rest is written by `make docs`. -->\n"
TYPE_NAME = re.compile(r" <(str|path|list\[\w+\])>")
READING = set(inspect.signature(reads_posts(lambda reading: None)).parameters)


def commands():
    root = get_command(app)
    yield from ("## Before any command", table(root.params))
    for name, command in root.commands.items():
        yield from described(name, command)
        for inner, subcommand in getattr(command, "commands", {}).items():
            yield from described(f"{name} {inner}", subcommand)
    reading = [each for each in root.commands["import"].params if each.name in READING]
    yield from ("## Options for reading a file", table(reading))


def described(name, command):
    reads = {each.name for each in command.params} >= READING
    own = [each for each in command.params if not (reads and each.name in READING)]
    yield f"## `labeler {name}`"
    yield inspect.cleandoc(command.help)
    if own:
        yield table(own)
    if reads:
        yield "It also takes the [options for reading a file](#options-for-reading-a-file)."


def table(parameters):
    context = Context(get_command(app))
    records = (each.get_help_record(context) for each in parameters)
    cells = ([" ".join(text.split()).replace("|", "\\|") for text in each] for each in records)
    rows = (f"| `{TYPE_NAME.sub('', spelling)}` | {meaning} |" for spelling, meaning in cells)
    return "\n".join(["| Give | Meaning |", "|---|---|", *rows])


def methods():
    yield "## Methods"
    for name, member in vars(Project).items():
        if not name.startswith("_"):
            yield f"```py\n{signature(name, member)}\n```"
            yield inspect.getdoc(member)


def signature(name, member):
    if isinstance(member, property):
        return f"{name}: {get_annotations(member.fget, format=Format.STRING)['return']}"
    source = inspect.getsource(member)
    head = " ".join(re.search(r"def (.*?):\n", source, re.DOTALL)[1].split())
    return re.sub(r"\( ?self(, )? ?", "(", re.sub(r",? \)", ")", head))


def settings():
    rows = (
        f"| `{name}` | `{json.dumps(field.default)}` | {field.description} |"
        for name, field in setting_fields()
    )
    yield "## Every setting"
    yield "\n".join(["| Setting | Default | Meaning |", "|---|---|---|", *rows])


def pages():
    made = {"commands.md": commands(), "python.md": methods(), "settings.md": settings()}
    for name, parts in made.items():
        written = (DOCS / name).read_text("utf-8").partition(MARK)[0]
        yield DOCS / name, f"{written}{MARK}\n" + "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, "utf-8")
