"""The teachers' suggestions with no retrain: test F1 by the number of labels, and edits per post.

    python benchmarks/first_suggestions.py DATA [--corpora NAME...] [--seeds N]

DATA holds twitter15/ and twitter17/ as for few_shot.py, and semeval14/{rest,laptop}/ with
train.jsonl and test.jsonl. A project gets the train posts without their labels, under the default
settings. The labels then come in a random order: 150 for seed 0, and 25 for the other seeds.
"""

import argparse
import json
import random
import tempfile
from itertools import pairwise
from pathlib import Path

from corpora import FEW, Results, read_tweets
from shared_cache import shared_cache

from labeler import Aspect, Post, Project, Sentiment
from labeler.core.metrics import score_posts
from labeler.core.tasks import Task
from labeler.models.scoring import Scorer
from labeler.simulation.effort import edits_between
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace

CORPORA = ["twitter15", "twitter17", "semeval14/rest", "semeval14/laptop"]
SCORED_AT = (0, 25, FEW)
# The loop learns after every label. Five at a time is quicker to measure, and no kinder.
STEPS = sorted({*range(0, 151, 5), FEW})


def read(data, corpus, part):
    tweets = data / corpus / f"{part}.json"
    if tweets.exists():
        return [{"text": x["text"], "aspects": x["aspects"]} for x in read_tweets(tweets)]
    return [*map(json.loads, tweets.with_suffix(".jsonl").read_text("utf-8").splitlines())]


def as_post(record):
    aspects = (Aspect(x["start"], x["end"], Sentiment(x["sentiment"])) for x in record["aspects"])
    return Post("", record["text"], aspects=tuple(sorted(aspects)))


def add(project, records, **options):
    file = project.folder / "posts.jsonl"
    file.write_text("".join(json.dumps(each) + "\n" for each in records))
    project.import_files(file, **options)


def tested(scorer, test):
    scores = score_posts(test, scorer.predict(TEACHERS, test), Task.JMASA)
    return {"f1": scores.f1, "span_f1": scores.span_f1}


def run(data, corpus, seed):
    train, test = read(data, corpus, "train"), read(data, corpus, "test")
    random.Random(seed).shuffle(train)
    train = [each | {"id": f"train-{number}"} for number, each in enumerate(train)]
    test_posts, result, edits, unaided = [*map(as_post, test)], {}, 0, 0
    with tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        project.init()
        # Test posts go in without labels, so that their retweets teach nothing.
        add(project, test, split="test", unlabelled=True)
        add(project, train, split="train", unlabelled=True)
        scorer = Scorer(Workspace(project.folder))
        if seed:
            add(project, train[:25], split="train")
            return {"25": tested(scorer, test_posts)}
        for done, until in pairwise(STEPS):
            if done in SCORED_AT:
                result[str(done)] = tested(scorer, test_posts)
            posts = [*map(as_post, train[done:until])]
            for post, shown in zip(posts, scorer.predict(TEACHERS, posts), strict=True):
                edits += edits_between(shown.likeliest, post.aspects)
                unaided += edits_between((), post.aspects)
            add(project, train[done:until], split="train")
    return result | {"edits": edits, "unaided": unaided, "share": round(edits / unaided, 3)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    results = Results("first_suggestions")
    with shared_cache():
        for corpus in options.corpora:  # a corpus's runs follow each other, to share its states
            for seed in range(options.seeds):
                results.get(f"{corpus} {seed}", run, options.data, corpus, seed)


if __name__ == "__main__":
    main()
