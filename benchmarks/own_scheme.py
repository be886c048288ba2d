"""Categories and other languages: test F1 of the teachers, or with --retrain of a new GMP.

    python benchmarks/own_scheme.py DATA [--corpora NAME...] [--seeds N] [--retrain]

DATA holds rest16-tuples/ with train.txt, test.txt, few-shot-50.txt and gemma-50.txt, and
semeval16/{es,fr,nl,ru}/ with {train,dev,test}.jsonl. A project gets every post without its
label, and then the labels of the run. Categories have their names, and no descriptions.
"""

import argparse
import ast
import random
import tempfile
from pathlib import Path

from corpora import FEW, Results
from shared_cache import shared_cache

from labeler import Project

TUPLES = "rest16-tuples"
LANGUAGES = ["es", "fr", "nl", "ru"]


def lines_of(path):
    return path.read_text("utf-8").splitlines(keepends=True)


def written(folder, like, lines):
    file = Path(folder) / like.name
    file.write_text("".join(lines), "utf-8")
    return file


def run(retrains, train, labels, dev, scheme, suggestions=None):
    test = train.with_stem("test")
    with tempfile.TemporaryDirectory() as folder, Project(folder) as project, shared_cache():
        project.init(**scheme)
        # Test and dev posts go in first, so that their twins in train teach nothing.
        project.import_files(test, split="test", unlabelled=True)
        if retrains and dev:
            project.import_files(written(folder, train, dev), split="dev", skip_bad=True)
        pool = [line for line in lines_of(train) if not (retrains and line in dev)]
        project.import_files(written(folder, train, pool), split="train", unlabelled=True)
        if labels:
            project.import_files(written(folder, train, labels), split="train", skip_bad=True)
        if suggestions:
            project.import_files(suggestions, as_suggestions=True, skip_bad=True)
        facts = {}
        if retrains:
            report = project.retrain()
            project.use_model(report.model.version)
            on_dev = {"dev_f1": report.model.dev_scores, "teachers_dev_f1": report.rival_scores}
            facts = {name: scores.f1 for name, scores in on_dev.items() if scores}
        scores = project.evaluate(test, skip_bad=True).scores
    return {"f1": scores.f1, "span_f1": scores.span_f1, "posts": scores.posts} | facts


def runs(data, corpus, seeds):
    """Each run's name and seed, and the arguments of `run`."""
    if corpus == TUPLES:
        train = data / corpus / "train.txt"
        labels = (ast.literal_eval(line.partition("####")[2]) for line in lines_of(train))
        scheme = {"language": "en", "categories": sorted({x[1] for each in labels for x in each})}
        shots = lines_of(train.with_stem("few-shot-50"))
        yield "50-shots", 0, (train, shots, [], scheme)
        yield "50-shots-and-gemma", 0, (train, shots, [], scheme, train.with_stem("gemma-50"))
    else:
        train, scheme = data / "semeval16" / corpus / "train.jsonl", {"language": corpus}
    for seed in range(seeds):
        labels = random.Random(seed).sample(lines_of(train), FEW)
        if corpus == TUPLES:
            held_out = [line for line in lines_of(train) if line not in labels]
        else:
            held_out = lines_of(train.with_stem("dev"))
        dev = random.Random(seed).sample(held_out, FEW)
        yield f"{FEW}-labels", seed, (train, labels, dev, scheme)
    yield "no-labels", 0, (train, [], [], scheme)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=[TUPLES, *LANGUAGES])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", nargs="+", help="such as 138-labels; default: all")
    parser.add_argument("--retrain", action="store_true")
    options = parser.parse_args()
    for corpus in options.corpora:
        results = Results(f"own_scheme_{corpus}_{'gmp' if options.retrain else 'teachers'}")
        for name, seed, arguments in runs(options.data, corpus, options.seeds):
            if name in (options.runs or [name]) and not (options.retrain and name == "no-labels"):
                results.get(f"{name} {corpus} {seed}", run, options.retrain, *arguments)
        results.print_summary()


if __name__ == "__main__":
    main()
