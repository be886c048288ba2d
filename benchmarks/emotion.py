"""The teachers on a scheme of four emotions, with no labels and with 138, through `Project`.

    python benchmarks/emotion.py DATA [--seeds N] [--dev N]

DATA holds emotion/, with train.jsonl, dev.jsonl and test.jsonl: TweetEval's emotion task. The
project has the default settings and the labels' bare names, and is never retrained.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from corpora import FEW, Results, read_lines
from shared_cache import shared_cache

from labeler import Project

EMOTIONS = ["anger", "joy", "optimism", "sadness"]


def run(labelled, scored):
    with shared_cache(), tempfile.TemporaryDirectory() as folder, Project(folder) as project:

        def written(name, posts):
            path = project.folder / f"{name}.jsonl"
            path.write_text("".join(json.dumps(each) + "\n" for each in posts))
            return path

        project.init(task="sentence", labels=EMOTIONS)
        # They go in without their labels, so that no copy of one is learnt from.
        project.import_files(written("scored", scored), split="test", unlabelled=True)
        if labelled:
            project.import_files(written("train", labelled), split="train")
        scores = project.evaluate(written("scored", scored)).scores
        return {"macro_f1": scores.macro_f1, "accuracy": scores.accuracy}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of the labels")
    parser.add_argument("--dev", type=int, help="score this many dev posts, and not the test file")
    options = parser.parse_args()

    folder, part = options.data / "emotion", "dev" if options.dev else "test"
    train = read_lines(folder / "train.jsonl")
    scored = read_lines(folder / f"{part}.jsonl")[: options.dev]
    results = Results(f"emotion-dev-{options.dev}" if options.dev else "emotion")
    results.get(f"no-labels emotion {part} 0", run, [], scored)
    for seed in range(options.seeds):
        labelled = random.Random(seed).sample(train, FEW)
        results.get(f"{FEW}-labels emotion {part} {seed}", run, labelled, scored)
    results.print_summary("macro_f1")


if __name__ == "__main__":
    main()
