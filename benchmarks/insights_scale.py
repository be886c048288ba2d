"""Processor time and peak memory of `insights` and `status`, as the scored pool grows.

    python benchmarks/insights_scale.py [--sizes 100000 1000000]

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

from labeler import Aspect, Project, Role, Sentiment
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


def made_up(number, draw):
    key, sure = digest(number), draw.uniform(0.4, 1)
    chances = dict(
        zip(draw.sample([*Sentiment], 3), (sure, 0.6 - 0.6 * sure, 0.4 - 0.4 * sure), strict=True)
    )
    month, second = draw.randint(1, 12), draw.randrange(10**6)
    return {
        "id": f"{number:08}",
        "key": key,
        "role": str(default_role(key)),
        "text": f"{int(draw.paretovariate(0.3)) % 10**6:06} and some more words about it, {key}",
        "extra": json.dumps({"date": f"2024-{month:02}-01T10:00:00.{second}", "user": key[:5]}),
        "found": json.dumps([[0, 6, chances, 0.9, None], [16, 20, chances, sure, None]]),
    }


def build(folder, size):
    with Project(folder) as project:
        project.init()
    draw, database, dev = random.Random(0), Workspace(folder).database, []
    with database.write() as connection:
        facts = {"by_loop": True, "last_revision_id": 0, "settings": {}, "seconds": 1}
        models.start_serving(connection, models.add_model(connection, revision_ids=[], **facts))
        for rows in chunks((made_up(number, draw) for number in range(size)), 10_000):
            dev += [(x["key"], x["id"]) for x in rows if x["role"] == Role.DEV]
            for insert in INSERTS:
                connection.exec_driver_sql(insert, rows)
        given = ((x, (Aspect(0, 6, draw.choice([*Sentiment])),)) for _, x in sorted(dev)[:BLIND])
        revisions = [labels.Revision(x, "made up", labels.Status.LABEL, y) for x, y in given]
        labels.add_revisions(connection, revisions)
    database.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            # In a process of its own, or its memory would count towards the commands'.
            with ProcessPoolExecutor(1) as other:
                other.submit(build, folder, size).result()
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
