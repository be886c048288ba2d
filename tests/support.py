"""Posts for the tests."""

import json
import re
import time
from itertools import product

from labeler import Aspect, Post, Sentiment
from labeler.core.tasks import Task, TaskKind
from labeler.files.reader import FileReader

_MARKS = {"+": "POS", "=": "NEU", "-": "NEG"}


def record(marked, **fields):
    """A JSON Lines record from a text such as `Loved [Paris+]`."""
    text, aspects = "", []
    for part in re.split(r"(\[.*?[-+=]\])", marked):
        if part.startswith("["):
            span = {"start": len(text), "end": len(text) + len(part) - 3}
            aspects.append(span | {"text": part[1:-2], "sentiment": _MARKS[part[-2]]})
            part = part[1:-2]
        text += part
    return {"text": text, "aspects": aspects, **fields}


def post(marked, **fields):
    parsed = record(marked)
    aspects = (Aspect(x["start"], x["end"], Sentiment(x["sentiment"])) for x in parsed["aspects"])
    return Post("", parsed["text"], aspects=tuple(aspects), **fields)


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records), "utf-8")
    return path


def read_entries(path, task="jmasa", with_labels=True, **options):
    reader = FileReader(Task(TaskKind(str(task))), path.parent / "kept", **options)
    return [entry for _, entry in reader.read(path, with_labels=with_labels)]


def read_file(path, **options):
    return [entry.post for entry in read_entries(path, **options)]


def studio_task(text, *labels, **data):
    """A Label Studio task, with an annotation for each (annotator, marked text) pair."""

    def result(marked):
        values = ({**x, "labels": [x["sentiment"]]} for x in record(marked)["aspects"])
        return [{"from_name": "aspect", "type": "labels", "value": value} for value in values]

    annotations = [
        {"id": n, "completed_by": {"email": who}, "created_username": who, "result": result(marked)}
        for n, (who, marked) in enumerate(labels, 1)
    ]
    return {"id": 1, "data": {"text": text, **data}, "annotations": annotations}


def wait_for(condition, seconds=120):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.25)
    return value


PLACES = ["Paris", "Oslo", "Rome", "Lima", "Cairo", "New York"]
PATTERNS = ["we love [{}+]", "we hate [{}-]", "off to [{}=]", "love [{}+] but hate [Leeds-]"]
MARKED = [pattern.format(place) for pattern, place in product(PATTERNS, PLACES)]
MARKED += ["good morning", "good night", "we are off", "nothing today"]
LABELLED = [record(marked, id=f"labelled-{index}") for index, marked in enumerate(MARKED)]
SENTENCES = [
    {"text": each["text"], "sentiment": each["aspects"][0]["sentiment"]} for each in LABELLED[:18]
]


def pool(size):
    """Unlabelled train posts, some like the labelled ones and some ambiguous."""
    verbs = ["we love", "we hate", "off to", "hate love", "we see"]
    return [
        {"id": f"pool-{n}", "text": f"{verbs[n % 5]} {PLACES[n % 6]} day {n}", "split": "train"}
        for n in range(size)
    ]
