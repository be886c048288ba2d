"""An exported model's speed against the fastest peer, as ratios in one run.

    python benchmarks/speed.py MODEL POSTS [--posts 1000] [--threads 1]

MODEL is from `labeler models export`, and POSTS is any file that labeler reads. The two sides take
turns. One thread is timed by its CPU time, which other work on the machine disturbs little. More
threads are timed by the clock, so they need a quiet machine.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import peer_onnx
from corpora import RESULTS

import labeler
from labeler.files.reader import FileReader

TURN_POSTS = 250
SINGLE_POSTS = 100
PYTHON_SCRIPT = "import sys, labeler; print(next(labeler.load(sys.argv[1]).predict(sys.argv[2])))"
STOCK_SCRIPT = """
import sys, transformers
tag = transformers.pipeline("token-classification", sys.argv[1], aggregation_strategy="simple")
print(tag(sys.argv[2]))
"""


def cpu_time():
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def in_turns(clock, sides, inputs):
    """Each side's seconds for each input."""
    seconds = [[] for _ in sides]
    for each in inputs:
        for side, taken in zip(sides, seconds, strict=True):
            started = clock()
            side(each)
            taken.append(clock() - started)
    return seconds


def show(name, ours, theirs, figure):
    print(f"{name}: {figure(ours)}, peer {figure(theirs)}, {theirs / ours:.2f}×", flush=True)


def python(*arguments, stdin=""):
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, input=stdin.encode(), check=True, capture_output=True)


def read_texts(path, task, most):
    with tempfile.TemporaryDirectory() as scratch:
        entries = FileReader(task, Path(scratch)).read(path, with_labels=False)
        return [entry.post.text for _, entry in islice(entries, most)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("file", type=Path)
    parser.add_argument("--posts", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--starts", type=int, default=3, help="0 leaves start-up out")
    parser.add_argument("--peer", type=Path, default=RESULTS / "onnx-peer", help="made once")
    options = parser.parse_args()
    if not (options.peer / "int8.onnx").exists():
        peer_onnx.build(options.peer)
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    clock = cpu_time if options.threads == 1 else time.perf_counter

    model, peer = labeler.load(options.model), peer_onnx.Peer(options.peer, options.threads)
    sides = [lambda texts: list(model.predict(texts)), peer.predict]
    texts = read_texts(options.file, model.task, options.posts)
    in_turns(clock, sides, [["To warm up"] * 4])

    # The peer sorts the whole file, so each of its turns has posts of nearly one length.
    firsts = range(0, len(texts), TURN_POSTS)
    by_length = sorted(texts, key=lambda text: len(peer.tokenizer.encode(text).ids))
    shares = [
        lambda first: sides[0](texts[first : first + TURN_POSTS]),
        lambda first: sides[1](by_length[first : first + TURN_POSTS]),
    ]
    ours, theirs = map(sum, in_turns(clock, shares, firsts))
    show(f"{len(texts):,} posts", ours, theirs, lambda x: f"{len(texts) / x:.1f} posts/s")

    single = in_turns(clock, sides, [[text] for text in texts[:SINGLE_POSTS]])
    show("One post, median", *map(statistics.median, single), lambda x: f"{1000 * x:.1f} ms")

    if options.starts:
        command = "-m", "labeler", "predict", "--model", options.model, "--format", "lines", "-"
        starts = [
            lambda text: python("-c", PYTHON_SCRIPT, options.model, text),
            lambda text: python(*command, stdin=text),
            lambda text: python("-c", STOCK_SCRIPT, options.peer, text),
        ]
        *ours, stock = map(statistics.median, in_turns(clock, starts, texts[: options.starts]))
        for name, seconds in zip(("Python", "command line"), ours, strict=True):
            show(f"Start to first answer, {name}", seconds, stock, "{:.2f} s".format)


if __name__ == "__main__":
    main()
