"""Sentence-level quality on MSED, and what contexts add, through `Project`.

    python benchmarks/sentence.py MSED [EXPERIMENT...] [--authors FILE] [--ours] [--posts N]

MSED is a copy of https://github.com/MSEDdataset/MSED. FILE is eval/data/contexts/test.json of
https://github.com/DreamMr/WisdoM. Those contexts cover only the test posts, so the fusion is tuned
on every third of them and scored on the rest.

The `masc` experiments stand in for an aspect corpus with pictures. A post's label goes to the first
aspect that the untaught teachers find in it, or else to its first word.
"""

import argparse
import json
import logging
import random
import tempfile
import time
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from corpora import FEW, Results
from fusing import fusion_scores
from shared_cache import shared_cache

from labeler import Aspect, Project
from labeler.core.tasks import Task
from labeler.core.words import word_spans
from labeler.files.reader import FileReader
from labeler.formats import jsonl
from labeler.formats.output import Output

TEXT_ONLY = "model.image_slots = 0"
EXPERIMENTS = {
    "text": (TEXT_ONLY, FEW),
    "pictures": ("", FEW),
    "text-all": (TEXT_ONLY, None),
    "pictures-all": ("", None),
    "no-labels": ("", 0),
    "vlm": ("", 0),
    "masc-text": (TEXT_ONLY, FEW),
    "masc-pictures": ("", FEW),
    "masc-shuffled": ("", FEW),
}
UNTAUGHT_POSTS = 200


def read(msed, split):
    rows = FileReader(Task.SENTENCE, msed).read(msed / split / f"{split}.csv", with_labels=True)
    return [replace(x.post, image=x.post.picture_path, role=None, extra=None) for _, x in rows]


@cache
def first_aspects(texts):
    with tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        project.init(task="mate", aspects="both")
        return [(*found.spans, *word_spans(post.text))[0] for post, found in project.predict(texts)]


def recast(posts):
    spans = first_aspects(tuple(post.text for post in posts))
    return [
        replace(post, aspects=(Aspect(*span, post.sentiment),), spans=(span,))
        for post, span in zip(posts, spans, strict=True)
    ]


def with_pictures_shuffled(posts, seed):
    paths = random.Random(seed).sample([post.image for post in posts], len(posts))
    return [replace(x, image=path, picture_path=path) for x, path in zip(posts, paths, strict=True)]


def run(name, seed, options):
    settings, labels = EXPERIMENTS[name]
    task = Task.MASC if name.startswith("masc") else Task.SENTENCE
    splits = [read(options.msed, split) for split in ("train", "dev", "test")]
    if options.posts:
        sizes = options.posts, FEW, options.posts
        fewer = [*map(random.Random(seed).sample, splits, sizes, strict=True)]
        splits = [splits[0] if labels is None else fewer[0], *fewer[1:]]
    if task.has_spans:
        splits = [*map(recast, splits)]
    if name.endswith("shuffled"):
        splits = [with_pictures_shuffled(posts, seed) for posts in splits]
    train, dev, test = splits
    third, rest = test[2::3], [post for n, post in enumerate(test) if n % 3 != 2]
    with shared_cache(), tempfile.TemporaryDirectory() as temporary, Project(temporary) as project:
        folder = project.folder
        (folder / "labeler.toml").write_text(f'task = "{task}"\n{settings}\ntraining.seed={seed}')

        def written(posts):
            with (folder / "posts.jsonl").open("w", encoding="utf-8") as file:
                jsonl.write(posts, Output(task), file)
            return folder / "posts.jsonl"

        if labels == 0:
            started = time.perf_counter()
            result = project.evaluate(written(test[:UNTAUGHT_POSTS]), vlm=name == "vlm")
            return asdict(result.scores) | {"seconds": round(time.perf_counter() - started)}

        for posts, split in ((test, "test"), (dev, "dev"), (train, "train")):
            project.import_files(written(posts), split=split, unlabelled=True)
        for posts in (dev, train):
            project.import_files(written(random.Random(seed).sample(posts, labels or len(posts))))
        model = project.retrain().model
        project.use_model(model.version)
        result = asdict(project.evaluate(written(test)).scores)
        result |= {"labels": model.labels, "seconds": model.seconds, "won_on_dev": model.active}

        if options.ours:
            result["ours"] = fusion_scores(project, rest, third)
        if options.authors:
            by_row = json.loads(options.authors.read_bytes())
            (folder / "llava.json").write_text(json.dumps({f"test-{n}": by_row[n] for n in by_row}))
            project.import_contexts(folder / "llava.json")
            result["authors"] = fusion_scores(project, rest, third)
        return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("msed", type=Path)
    parser.add_argument("experiments", nargs="*", default=["pictures"], help=", ".join(EXPERIMENTS))
    parser.add_argument("--authors", type=Path, help="fuse the WisdoM authors' contexts")
    parser.add_argument("--ours", action="store_true", help="generate contexts, and fuse them")
    parser.add_argument("--posts", type=int, help="so many test posts, and train posts unless -all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()

    logging.getLogger("labeler").setLevel(logging.ERROR)
    results = Results("sentence")
    scored = f"of-{options.posts} msed test" if options.posts else "msed test"
    for seed in options.seeds:
        for name in options.experiments:
            results.get(f"{name} {scored} {seed}", run, name, seed, options)
    results.print_summary("macro_f1")


if __name__ == "__main__":
    main()
