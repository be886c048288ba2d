"""The benchmark corpora as lists of posts, and results that are saved as they come.

It needs only the standard library, since the peers run in environments of their own.
"""

import json
import random
import statistics
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from xml.etree import ElementTree

RESULTS = Path(__file__).parent / "results"
FEW = 138
PARTS = "train", "dev", "test"


def splits_of(data, corpus):
    given = data / corpus / "few-shot"
    return sorted(x.name for x in given.iterdir()) if given.exists() else ["0"]


def load(data, corpus, split, labels=None):
    """Return train, dev, pool and test posts. `labels` tops the train posts up from the pool."""
    folder = data / corpus
    if corpus == "mams":
        everything, dev, test = (_mams(folder / f"{x}.xml") for x in ("train", "val", "test"))
        train, dev = (random.Random(split).sample(each, FEW) for each in (everything, dev))
    elif (folder / "train.jsonl").exists():
        everything, dev, test = (read_lines(folder / f"{x}.jsonl") for x in PARTS)
        train, dev = (random.Random(int(split)).sample(each, FEW) for each in (everything, dev))
    else:
        everything, test = (read_tweets(folder / f"{x}.json") for x in ("train", "test"))
        train, dev = (
            read_tweets(folder / "few-shot" / split / f"{x}.json") for x in ("train", "dev")
        )
    taken = {(post["text"], post.get("image")) for post in train}
    pool = [post for post in everything if (post["text"], post.get("image")) not in taken]
    if labels:
        captions = json.loads((folder / "captions.json").read_bytes())
        random.Random(split).shuffle(pool)
        added, pool = pool[: labels - len(train)], pool[labels - len(train) :]
        train += [post | {"caption": captions.get(post["image"])} for post in added]
    return {"train": train, "dev": dev, "pool": pool, "test": test}


def read_lines(path):
    with path.open(encoding="utf-8") as file:
        return [*map(json.loads, file)]


def read_tweets(path):
    posts = []
    for tweet in json.loads(path.read_bytes()):
        starts = [0, *accumulate(len(word) + 1 for word in tweet["words"])]
        aspects = [
            {"start": starts[x["from"]], "end": starts[x["to"]] - 1, "sentiment": x["polarity"]}
            for x in tweet["aspects"]
        ]
        described = {"image": tweet["image_id"], "caption": tweet.get("caption")}
        posts.append({"text": " ".join(tweet["words"]), "aspects": aspects, **described})
    return posts


def _mams(path):
    return [
        {
            "text": sentence.findtext("text"),
            "aspects": [
                {
                    "start": int(term.get("from")),
                    "end": int(term.get("to")),
                    "sentiment": term.get("polarity")[:3].upper(),
                }
                for term in sentence.iter("aspectTerm")
            ],
        }
        for sentence in ElementTree.parse(path).getroot()
    ]


def peer_scores(posts, found):
    """Exact-match F1 of (start, end, sentiment) sets, with and without the sentiment."""
    true = {(n, *x.values()) for n, post in enumerate(posts) for x in post["aspects"]}
    guessed = {(n, *aspect) for n, aspects in enumerate(found) for aspect in aspects}
    spans = {each[:3] for each in true} & {each[:3] for each in guessed}
    total = len(true) + len(guessed)
    return {
        "f1": round(200 * len(true & guessed) / total, 2),
        "span_f1": round(200 * len(spans) / total, 2),
    }


class Results:
    """Keys are `name corpus split seed`. A run that is already saved is not repeated."""

    def __init__(self, name):
        RESULTS.mkdir(exist_ok=True)
        self._path = RESULTS / f"{name}.json"
        self.saved = json.loads(self._path.read_text()) if self._path.exists() else {}

    def get(self, key, run, *arguments):
        if key not in self.saved:
            self.saved[key] = run(*arguments)
            self._path.write_text(json.dumps(self.saved, indent=2))
        print(key, self.saved[key], flush=True)
        return self.saved[key]

    def print_summary(self, first="accuracy"):
        groups = defaultdict(list)
        for key, result in self.saved.items():
            if figure := result.get(first) or result.get("f1"):
                groups[key.rsplit(" ", 2)[0]].append(figure)
        for name, values in sorted(groups.items()):
            spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
            print(f"{name}: {statistics.mean(values):.1f}{spread} (runs: {len(values)})")
