"""How many of `review`'s 50 likely errors are real, when a tenth of the sentiments are flipped.

python benchmarks/review.py DATA [--file train.json]
"""

import argparse
import json
import logging
import random
import tempfile
from pathlib import Path

from corpora import Results, read_tweets
from shared_cache import shared_cache

from labeler import Project, Sentiment

LABELS, FLIPPED_SHARE, TOP = 500, 0.1, 50


def run(path, seed):
    draw = random.Random(seed)
    posts = [x | {"id": str(n)} for n, x in enumerate(draw.sample(read_tweets(path), LABELS))]
    aspects = [(post["id"], aspect) for post in posts for aspect in post["aspects"]]
    flipped = set()
    for post_id, aspect in draw.sample(aspects, round(FLIPPED_SHARE * len(aspects))):
        aspect["sentiment"] = draw.choice([x for x in Sentiment if x != aspect["sentiment"]])
        flipped.add(post_id)
    with shared_cache(), tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        file = project.folder / "posts.jsonl"
        file.write_text("".join(json.dumps(post) + "\n" for post in posts))
        project.import_files(file, split="train")
        found = project.review(size=TOP, dry_run=True)
    return {"found": sum(x.post_id in flipped for x in found), "flipped_posts": len(flipped)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--file", default="train.json")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()

    logging.getLogger("labeler").setLevel(logging.ERROR)
    results = Results("review")
    for corpus in ("twitter15", "twitter17"):
        for seed in options.seeds:
            path = options.data / corpus / options.file
            results.get(f"review {corpus} {options.file} {seed}", run, path, seed)
    results.print_summary("found")


if __name__ == "__main__":
    main()
