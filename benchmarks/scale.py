"""Time and peak memory of the commands that touch every post, as the project grows.

python benchmarks/scale.py [--sizes 100000 1000000]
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
from pathlib import Path

from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Sentiment
from labeler.models.scoring import Scorer
from labeler.store import predictions
from labeler.store.database import chunks
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

LABELLED_SHARE = 0.1


def write_posts(path, size):
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnop", k=draw.randint(2, 9))) for _ in range(20_000)]
    with path.open("w") as file:
        for number in range(size):
            post = {"id": str(10**18 + draw.getrandbits(59)), "lang": "en", "number": number}
            post["text"] = " ".join(draw.choices(words, k=draw.randint(8, 24)))
            if draw.random() < LABELLED_SHARE:
                sentiment = draw.choice(["POS", "NEU", "NEG"])
                post["aspects"] = [
                    {"start": 0, "end": post["text"].index(" "), "sentiment": sentiment}
                ]
            file.write(json.dumps(post) + "\n")


def score_posts(folder):
    """Store made-up predictions, so that `sample --size` times the ranking alone."""
    draw = random.Random(0)

    def aspect(start):
        weights = [draw.random() ** 3 for _ in Sentiment]
        chances = {x: y / sum(weights) for x, y in zip(Sentiment, weights, strict=True)}
        return PredictedAspect(start, start + 1, chances, draw.uniform(0.5, 1))

    workspace = Workspace(folder)
    database, taught_by = workspace.database, Scorer(workspace).taught_by(TEACHERS)
    with database.write() as connection:
        for chunk in chunks(predictions.unscored_post_ids(connection, TEACHERS, seed=0)):
            made_up = {x: Prediction((*map(aspect, range(draw.randint(0, 3))),)) for x in chunk}
            predictions.save_predictions(connection, TEACHERS, made_up, taught_by=taught_by)
    database.close()


def measure(folder, *arguments):
    command = [sys.executable, "-m", "labeler", "--project", folder / "project", *arguments]
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(command, **quiet).pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            write_posts(folder / "posts.jsonl", size)
            commands = {
                "import": ["import", folder / "posts.jsonl"],
                "sample --per-combo": ["sample", "--per-combo"],
                "sample --per-combo 16": ["sample", "--per-combo", "16"],  # leaves quotas open
                "sample --size": ["sample", "--size", "20"],
                "status": ["status"],
                "export --all": ["export", "--all", "-o", folder / "out.jsonl"],
            }
            for name, arguments in commands.items():
                seconds, megabytes = measure(folder, *arguments)
                print(f"{size:>9,} {name:<22} {seconds:6.1f} s {megabytes:5.0f} MB", flush=True)
                if name == "import":
                    # In a process of its own, or its memory would count towards the commands'.
                    with ProcessPoolExecutor(1) as other:
                        other.submit(score_posts, folder / "project").result()


if __name__ == "__main__":
    main()
