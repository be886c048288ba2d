"""Peak memory of `labeler predict --model DIR -`, as more rows are piped through it.

    PYTHONPATH=tests python benchmarks/streaming.py [--sizes 100000 1000000] [--model DIR]

The posts are short and made up, and every other one has no id. Without --model a tiny GMP is
trained, since one of the real size takes hours over a million.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from scale import made_up_posts

from labeler import Project
from labeler.core.scheme import Scheme

CHARACTERS = 24


def export_tiny_model(folder):
    from support import write_jsonl
    from tiny import build_tiny_models, settings_for

    (folder / "labeler.toml").write_text(settings_for(build_tiny_models(folder), epochs=4))
    with Project(folder) as project:
        project.import_files(write_jsonl(folder / "a.jsonl", made_up_posts(200, Scheme(), 1)))
        project.export_model(folder / "exported", model=project.retrain().model.version)
    return folder / "exported"


def feed(pipe, size):
    with pipe:
        for number, post in enumerate(made_up_posts(size, Scheme(), 0, seed=1)):
            row = {"id": post["id"]} if number % 2 else {}
            row["text"] = post["text"][:CHARACTERS]
            pipe.write(f"{json.dumps(row)}\n".encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as feeder:
        # In a process of its own, or its memory would count towards the command's.
        with ProcessPoolExecutor(1) as other:
            model = options.model or other.submit(export_tiny_model, Path(folder)).result()
        command = [sys.executable, "-m", "labeler", "predict", "--model", model, "-"]
        for size in options.sizes:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            feeder.submit(feed, process.stdin, size)
            answers = sum(1 for _ in process.stdout)
            _, status, usage = os.wait4(process.pid, 0)
            assert (status, answers) == (0, size)
            seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
            print(f"{size:>9,} rows {seconds:6.0f} s of a core {megabytes:5.0f} MB", flush=True)


if __name__ == "__main__":
    main()
