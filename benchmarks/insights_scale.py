"""Processor time and peak memory of `insights` and `status`, as the scored pool grows.

    python benchmarks/insights_scale.py [--sizes 100000 1000000] [--largest-scheme]

The posts and a model's predictions are made up, and written straight into the database.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from labeler import Aspect, Project, Role
from labeler.core.posts import default_role, digest
from labeler.store import labels, models
from labeler.store.database import chunks
from labeler.workspace import Workspace

BLIND = 140
INSERTS = (
    "INSERT INTO text_groups (key, role, given_as) VALUES (:key, :role, nullif(:role, 'train'))",
    "INSERT INTO posts (id, text, role, content_key, text_key, extra) "
    "VALUES (:id, :text, :role, :id, :key, :extra)",
    "INSERT INTO predictions (model_version, post_id, aspects, missed) VALUES (1, :id, :found, 0)",
)


LARGEST = {"labels": [*"abcdefghijkl"], "categories": [f"category {x}" for x in range(50)]}


def made_up(number, draw, scheme):
    key, sure = digest(number), draw.uniform(0.4, 1)
    labels = draw.sample(scheme.labels, len(scheme.labels))
    chances = dict.fromkeys(labels, round((1 - sure) / (len(labels) - 1), 4)) | {labels[0]: sure}
    named = draw.sample(scheme.categories, min(3, len(scheme.categories)))
    categories = [dict(zip(named, (0.7, 0.2, 0.1), strict=True))] if named else []
    month, second = draw.randint(1, 12), draw.randrange(10**6)
    return {
        "id": f"{number:08}",
        "key": key,
        "role": str(default_role(key)),
        "text": f"{int(draw.paretovariate(0.3)) % 10**6:06} and some more words about it, {key}",
        "extra": json.dumps({"date": f"2024-{month:02}-01T10:00:00.{second}", "user": key[:5]}),
        "found": json.dumps(
            [[0, 6, chances, 0.9, None, *categories], [16, 20, chances, sure, None, *categories]]
        ),
    }


def build(folder, size, names):
    with Project(folder) as project:
        project.init(**names)
        scheme = project.scheme
    draw, database, dev = random.Random(0), Workspace(folder).database, []
    with database.write() as connection:
        facts = {"by_loop": True, "last_revision_id": 0, "settings": {}, "seconds": 1}
        models.start_serving(connection, models.add_model(connection, revision_ids=[], **facts))
        for rows in chunks((made_up(number, draw, scheme) for number in range(size)), 10_000):
            dev += [(x["key"], x["id"]) for x in rows if x["role"] == Role.DEV]
            for insert in INSERTS:
                connection.exec_driver_sql(insert, rows)
        choices = scheme.labels, scheme.categories or [None]
        given = ((x, (Aspect(0, 6, *map(draw.choice, choices)),)) for _, x in sorted(dev)[:BLIND])
        revisions = [labels.Revision(x, "made up", labels.Status.LABEL, y) for x, y in given]
        labels.add_revisions(connection, revisions)
    database.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--largest-scheme", action="store_true", help="12 labels, 50 categories")
    options = parser.parse_args()
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            # In a process of its own, or its memory would count towards the commands'.
            with ProcessPoolExecutor(1) as other:
                other.submit(
                    build, folder, size, LARGEST if options.largest_scheme else {}
                ).result()
            for arguments in (["status"], ["insights", "--by", "date"]):
                command = [sys.executable, "-m", "labeler", "--project", folder, *arguments]
                _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
                assert status == 0, arguments
                seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
                print(
                    f"{size:>9,} {arguments[0]:<9} {seconds:6.1f} s {megabytes:5.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()
