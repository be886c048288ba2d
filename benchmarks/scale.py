"""Time and peak memory of the commands that touch every post, as the project grows.

    python benchmarks/scale.py [--sizes 100000 1000000] [--labels 12] [--categories 50] [--ranking]

With --ranking the unlabelled posts go straight into the database, and only the ranking counts.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path

from labeler import Project
from labeler.core.posts import content_key, default_role, text_key
from labeler.core.predictions import PredictedAspect, Prediction, normalised
from labeler.models.scoring import Scorer
from labeler.store import predictions, tables
from labeler.store.database import chunks, insert_many
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

LABELLED_SHARE = 0.1
LABELLED_FOR_RANKING = 1000
DISTINCT_PREDICTIONS = 5000


def made_up_posts(size, scheme, labelled_share, seed=0):
    draw = random.Random(seed)
    words = ["".join(draw.choices("abcdefghijklmnop", k=draw.randint(2, 9))) for _ in range(20_000)]
    for number in range(size):
        post = {"id": str(10**18 + draw.getrandbits(59)), "lang": "en", "number": number}
        post["text"] = " ".join(draw.choices(words, k=draw.randint(8, 24)))
        if draw.random() < labelled_share:
            aspect = {"start": 0, "end": post["text"].index(" ")}
            aspect["sentiment"] = draw.choice(scheme.labels)
            if scheme.categories:
                aspect["category"] = draw.choice(scheme.categories)
            post["aspects"] = [aspect]
        yield post


def insert_posts(connection, posts):
    for chunk in chunks(posts, 10_000):
        groups = [{"key": (key := text_key(x["text"])), "role": default_role(key)} for x in chunk]
        rows = [
            {"id": x["id"], "text": x["text"], "content_key": content_key(x["text"], None)}
            | {"text_key": group["key"], "role": group["role"]}
            for x, group in zip(chunk, groups, strict=True)
        ]
        insert_many(connection, tables.text_groups, groups)
        insert_many(connection, tables.posts, rows)


def score_posts(folder, more_posts):
    """Store made-up predictions, so that `sample --size` times the ranking alone."""
    draw, workspace = random.Random(0), Workspace(folder)
    scheme = workspace.settings.labelling.scheme

    def spread_over(names):
        return normalised({name: draw.random() ** len(names) for name in names})

    def aspect(start):
        categories = spread_over(draw.sample(scheme.categories, min(5, len(scheme.categories))))
        sure = draw.uniform(0.5, 1)
        return PredictedAspect(start, start + 1, spread_over(scheme.labels), sure, None, categories)

    database, taught_by = workspace.database, Scorer(workspace).taught_by(TEACHERS)
    with database.write() as connection:
        insert_posts(connection, made_up_posts(more_posts, scheme, 0, seed=1))
        post_ids = sorted(predictions.unscored_post_ids(connection, TEACHERS, seed=0))
        first, others = post_ids[:DISTINCT_PREDICTIONS], post_ids[DISTINCT_PREDICTIONS:]
        made_up = {x: Prediction((*map(aspect, range(draw.randint(0, 3))),)) for x in first}
        predictions.save_predictions(connection, TEACHERS, made_up, taught_by=taught_by)
        # The other posts get copies of those rows, which is quicker and takes as much room.
        columns = [each.name for each in tables.predictions.c if each.name != "post_id"]
        names, marks = ", ".join(columns), ", ?" * len(columns)
        stored = [*map(tuple, connection.exec_driver_sql(f"SELECT {names} FROM predictions"))]
        for chunk in chunks(others, 10_000):
            rows = [(post_id, *draw.choice(stored)) for post_id in chunk]
            insert = f"INSERT INTO predictions (post_id, {names}) VALUES (?{marks})"
            connection.exec_driver_sql(insert, rows)
    database.close()


def measure(folder, *arguments):
    command = [sys.executable, "-m", "labeler", "--project", folder / "project", *arguments]
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, **quiet).pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--labels", type=int, default=3)
    parser.add_argument("--categories", type=int, default=0)
    parser.add_argument("--ranking", action="store_true")
    options = parser.parse_args()
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as temporary:
            run(Path(temporary), size, options)


def run(folder, size, options):
    with Project(folder / "project") as project:
        labels = [f"label {number}" for number in range(options.labels)]
        categories = [f"category {number}" for number in range(options.categories)]
        project.init(labels=labels, categories=categories, language="en")
        scheme = project.scheme
    imported, share = (LABELLED_FOR_RANKING, 1) if options.ranking else (size, LABELLED_SHARE)
    with (folder / "posts.jsonl").open("w") as file:
        file.writelines(json.dumps(x) + "\n" for x in made_up_posts(imported, scheme, share))
    # Labelled posts have one aspect each, so the quotas of pairs stay open.
    quotas = [f"{x}+{y}=16" for x, y in pairwise(labels)] + ["categories=200"] * bool(categories)
    commands = {
        "import": ["import", folder / "posts.jsonl"],
        "sample --per-combo": ["sample", "--per-combo"],
        "the same, with quotas": ["sample", "--per-combo", ",".join(quotas)],
        "sample --size": ["sample", "--size", "20"],
        "status": ["status"],
    }
    if options.ranking:
        del commands["sample --per-combo"], commands["status"]
    else:
        commands["export --all"] = ["export", "--all", "-o", folder / "out.jsonl"]
    for name, arguments in commands.items():
        seconds, busy, megabytes = measure(folder, *arguments)
        times = f"{seconds:6.1f} s, {busy:6.1f} s of a core"
        print(f"{size:>9,} {name:<22} {times} {megabytes:5.0f} MB", flush=True)
        if name == "import":
            # In a process of its own, or its memory would count towards the commands'.
            with ProcessPoolExecutor(1) as other:
                other.submit(score_posts, folder / "project", size - imported).result()


if __name__ == "__main__":
    main()
