"""A quick learner that stands in for GMP where a benchmark needs thousands of refits.

    python benchmarks/stand_in.py DATA    # reads the posts once, in about four minutes

Two logistic regressions on frozen roberta-base states tag the words and judge each span.
It uses only the corpora's train and dev files.
"""

import json
import random
import sys
import warnings
from pathlib import Path

import numpy as np
from corpora import RESULTS, read_tweets
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from labeler.core.posts import Aspect, Post
from labeler.core.predictions import PredictedAspect, Prediction
from labeler.core.scheme import Sentiment
from labeler.core.words import word_spans

CORPORA = ("twitter15", "twitter17", "rest", "laptop")
POSTS = 1500
ENCODER = "FacebookAI/roberta-base"
_WIDTH = 256
_OUTSIDE, _BEGINS, _INSIDE = range(3)
warnings.simplefilter("ignore", ConvergenceWarning)


def as_post(number, record):
    aspects = (Aspect(x["start"], x["end"], Sentiment(x["sentiment"])) for x in record["aspects"])
    return Post(str(number), record["text"], aspects=tuple(sorted(aspects)))


def read_corpus(data, corpus):
    """Distinct texts of the train and dev files, shuffled."""
    records = []
    for part in ("train", "dev"):
        if corpus.startswith("twitter"):
            records += read_tweets(data / corpus / f"{part}.json")
        else:
            lines = (data / "semeval14" / corpus / f"{part}.jsonl").read_bytes().splitlines()
            records += map(json.loads, lines)
    distinct = [*{each["text"]: each for each in records}.values()]
    random.Random(0).shuffle(distinct)
    return [as_post(number, each) for number, each in enumerate(distinct[:POSTS])]


def encode(texts):
    """A row for each word of each text: the sum of three layers, reduced by PCA."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(ENCODER, add_prefix_space=True)
    model, rows = AutoModel.from_pretrained(ENCODER).eval(), {}
    words = [[text[slice(*span)] for span in word_spans(text)] for text in texts]
    lengths = map(len, tokenizer(words, is_split_into_words=True)["input_ids"])
    for chunk in np.array_split(np.argsort([*lengths]), len(texts) // 24):
        some = [words[x] for x in chunk]
        batch = tokenizer(some, is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.inference_mode():
            layers = model(**batch, output_hidden_states=True).hidden_states
        summed = (layers[6] + layers[9] + layers[12]).numpy()
        for row, number in enumerate(chunk):
            owners = batch.word_ids(row)
            rows[number] = summed[row, [owners.index(x) for x in range(len(some[row]))]]
    states = np.concatenate([rows[number] for number in range(len(texts))])
    states = (states - states.mean(0)) / states.std(0)
    return PCA(_WIDTH, svd_solver="covariance_eigh").fit_transform(states).astype(np.float32)


class StandIn:
    """Posts are given by their place in `posts`."""

    def __init__(self, data, corpus):
        self.posts = read_corpus(data, corpus)
        path = RESULTS / f"states-{corpus}.npy"
        if not path.exists():
            RESULTS.mkdir(exist_ok=True)
            np.save(path, encode([post.text for post in self.posts]))
        self._words = [word_spans(post.text) for post in self.posts]
        self._states = np.split(np.load(path), np.cumsum([*map(len, self._words)])[:-1])
        self._means = [each.mean(0) for each in self._states]

    def fit(self, numbers):
        tags, rows, sentiments = [], [], []
        for number in numbers:
            words = self._words[number]
            tags.append(np.full(len(words), _OUTSIDE))
            for aspect in self.posts[number].aspects:
                inside = [
                    n for n, x in enumerate(words) if x.end > aspect.start and x.start < aspect.end
                ]
                tags[-1][inside], tags[-1][inside[0]] = _INSIDE, _BEGINS
                rows.append(self._span_row(number, inside[0], inside[-1]))
                sentiments.append(str(aspect.sentiment))
        # Rows of zeros, so that a class that no label has yet is still possible.
        states = np.concatenate([*(self._states[x] for x in numbers), np.zeros((3, _WIDTH), "f")])
        tagger = LogisticRegression(alpha=50, tol=1e-3, class_weight={0: 1, 1: 2, 2: 2})
        self._tagger = tagger.fit(states, np.concatenate([*tags, range(3)]))
        rows += [np.zeros(2 * _WIDTH, "f")] * 3
        judge = LogisticRegression(alpha=200, tol=1e-3)
        self._judge = judge.fit(rows, [*sentiments, *map(str, Sentiment)])

    def predict(self, numbers):
        states = [self._states[x] for x in numbers]
        chances = self._tagger.predict_proba(np.concatenate(states))
        found = [*map(_spans, np.split(chances, np.cumsum([*map(len, states)])[:-1]))]
        rows = [
            self._span_row(number, first, last)
            for number, (spans, _) in zip(numbers, found, strict=True)
            for first, last, _ in spans
        ]
        judged = iter(self._judge.predict_proba(rows).tolist() if rows else ())
        labels = [*map(Sentiment, self._judge.classes_)]

        def aspect(words, first, last, confidence):
            odds = dict(zip(labels, next(judged), strict=True))
            return PredictedAspect(words[first].start, words[last].end, odds, confidence)

        return [
            Prediction(tuple(aspect(self._words[number], *x) for x in spans), missed)
            for number, (spans, missed) in zip(numbers, found, strict=True)
        ]

    def _span_row(self, number, first, last):
        own = self._states[number][first : last + 1].mean(0)
        return np.concatenate([own, 2 * self._means[number]])


def _spans(chances):
    """(first word, last word, confidence) for each span, and the chance of another."""
    spans, none, is_open = [], 1.0, False
    for place, (outside, begins, inside) in enumerate(chances.tolist()):
        if is_open and inside > max(outside, begins):
            spans[-1][1:] = place, spans[-1][2] * inside
            continue
        if is_open:
            spans[-1][2] *= 1 - inside
        if is_open := outside < max(begins, inside):
            spans.append([place, place, max(begins, inside)])
        else:
            none *= 1 - begins
    return spans, 1 - none


if __name__ == "__main__":
    for name in CORPORA:
        StandIn(Path(sys.argv[1]), name)
