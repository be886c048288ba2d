"""Writing small files, and reading them as `import` does."""

import json

from labeler.core.tasks import Task, TaskKind
from labeler.files.reader import FileReader
from labeler.formats.rows import Entry

_SIGNS = {"POS": "+", "NEU": "=", "NEG": "-", None: ""}


def written(folder, name, content):
    """Bytes and text go in as they are, and anything else as JSON or JSON Lines."""
    if not isinstance(content, str | bytes):
        values = content if ".jsonl" in name else [content]
        content = "".join(json.dumps(value) + "\n" for value in values)
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def marked(post):
    """`Loved [Paris+]`, or the bare text and a question mark if the post has no label."""
    if post.aspects is None:
        return post.text + " ?"
    text = post.text
    for each in reversed(post.aspects):
        words = text[each.start : each.end]
        text = f"{text[: each.start]}[{words}{_SIGNS[each.sentiment]}]{text[each.end :]}"
    return text


class Reading:
    """All that a file gave."""

    def __init__(self, path, task="jmasa", suggestions=False, **options):
        task = task if isinstance(task, Task) else Task(TaskKind(task))
        self.reader = FileReader(task, path.parent / "kept", **options)
        found = self.reader.rows(path, with_labels=True, suggestions=suggestions)
        self.rows = [row for _, row in found]
        self.entries = [row for row in self.rows if isinstance(row, Entry)]
        self.skipped = [(x.place, x.outcome) for x in self.rows if not isinstance(x, Entry)]
        self.posts = [entry.post for entry in self.entries]
        self.dropped = self.reader.dropped
        self.opinions = [opinion for entry in self.entries for opinion in entry.opinions]

    @property
    def marked(self):
        return [marked(post) for post in self.posts]
