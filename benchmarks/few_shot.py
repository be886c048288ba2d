"""JMASA F1 on the GMP authors' few-shot splits, with the default settings.

    python benchmarks/few_shot.py DATA

DATA holds twitter15/ and twitter17/, each with test.json and few-shot/SPLIT/{train,dev}.json.
Each result is saved as it comes, and a second run does only what is missing.
"""

import argparse
import json
import statistics
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from labeler import Project


def run(corpus, split, seed):
    with tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        for role in ("train", "dev"):
            project.import_files(corpus / "few-shot" / split / f"{role}.json", split=role)
        model = project.retrain(seed=seed).model
        started = time.perf_counter()
        scores = project.evaluate(corpus / "test.json").scores
        posts_per_second = scores.posts / (time.perf_counter() - started)
    return asdict(scores) | {"seconds": model.seconds, "posts_per_second": round(posts_per_second)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--splits", nargs="+", help="default: all of each corpus")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--results", type=Path, default=Path("benchmarks/results/few_shot.json"))
    options = parser.parse_args()

    options.results.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for name in options.corpora:
        corpus = options.data / name
        splits = options.splits or sorted(each.name for each in (corpus / "few-shot").iterdir())
        runs = {f"{name} split {x} seed {y}": (x, y) for x in splits for y in options.seeds}
        for key, (split, seed) in runs.items():
            if key not in results:
                results[key] = run(corpus, split, seed)
                options.results.write_text(json.dumps(results, indent=2))
            print(key, results[key], flush=True)
        if len(runs) > 1:
            for figure in ("f1", "span_f1", "seconds"):
                values = [results[key][figure] for key in runs]
                mean, spread = statistics.mean(values), statistics.stdev(values)
                print(f"{name} {figure}: {mean:.1f} ± {spread:.1f}")


if __name__ == "__main__":
    main()
