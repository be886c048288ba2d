"""How often the intervals of `insights` hold for categories, of which many are rare.

    python benchmarks/category_shares.py DATA

Regressions on words and letters stand in for the model. They learn 138 or 800 posts of
`rest16-tuples/train.txt`, and predict the rest. Each resample draws 2,000 of those with
replacement. The queue labels the hardest, and the first dev posts in random order are labelled
blind. For twelve labels, each sentiment is split in four by the text's length, which the model
gets right 70% of the time.
"""

import argparse
import ast
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from labeler.core.blind_draw import Corpus, blind_draw
from labeler.core.shares import Estimator, Guesses

POSTS = 2000
SENTIMENTS = ("positive", "neutral", "negative")
BANDS = (0, 0.005, 0.02, 0.05, 0.15, 1.01)
"""Of the true share."""


def tables(data, taught, split_labels, draw):
    """The truth and the model's chances, by post, category and label, with any label last."""
    lines = (data / "rest16-tuples/train.txt").read_text("utf-8").splitlines()
    pairs = [lines[x].split("####") for x in draw.permutation(len(lines))]
    texts, labels = [x for x, _ in pairs], [ast.literal_eval(x) for _, x in pairs]
    categories = sorted({category for label in labels for _, category, _ in label})
    truth = np.zeros((len(texts), len(categories), len(SENTIMENTS)))
    for row, label in enumerate(labels):
        for _, category, sentiment in label:
            truth[row, categories.index(category), SENTIMENTS.index(sentiment)] = 1
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=3).fit_transform(texts)

    def chances_of(column):
        if not column[:taught].any():
            return np.full(len(texts), 0.5 / taught)
        model = LogisticRegression(alpha=1 / 30, solver="liblinear", random_state=0)
        return model.fit(vectors[:taught], column[:taught]).predict_proba(vectors)[:, 1]

    mentioned = np.column_stack([*map(chances_of, truth.max(2).T)])
    felt = np.column_stack([*map(chances_of, truth.max(1).T)])
    felt /= felt.sum(1, keepdims=True)
    if split_labels:
        lengths = [*map(len, texts)]
        part = np.searchsorted(np.quantile(lengths, [0.25, 0.5, 0.75]), lengths)
        guessed = np.where(draw.random(len(part)) < 0.6, part, draw.integers(4, size=len(part)))
        truth = (truth[..., None] * np.eye(4)[part][:, None, None]).reshape(*mentioned.shape, -1)
        felt = (felt[..., None] * (0.1 + 0.6 * np.eye(4)[guessed])[:, None]).reshape(len(felt), -1)
    chances = mentioned[..., None] * felt[:, None]
    return (
        np.dstack([truth, truth.max(2)])[taught:],
        np.dstack([chances, mentioned])[taught:],
    )


def resample(source, blind, queued, draw):
    """Yield whether it is of all posts, the true share, and whether the interval holds it."""
    drawn = draw.integers(len(source[0]), size=POSTS)
    truth, chances = (each[drawn] for each in source)
    doubts = np.minimum(chances, 1 - chances)[..., :-1].sum((1, 2))
    is_dev = draw.random(POSTS) < 0.2
    is_labelled = is_dev & (is_dev.cumsum() <= blind)
    is_labelled[np.argsort(-doubts * ~is_dev)[:queued]] = True
    nothing, texts = np.zeros(POSTS, int), np.arange(POSTS, dtype=np.uint64)
    corpus = Corpus(texts, is_labelled, ~is_dev, is_dev, is_dev, nothing > 0, nothing, nothing)
    sample, third = blind_draw(corpus), np.flatnonzero(draw.integers(3, size=POSTS) == 0)
    for category in range(truth.shape[1]):
        known, guessed = truth[:, category], chances[:, category]
        guesses = Guesses(~is_dev & ~is_labelled, guessed, guessed.round(), doubts)
        estimator = Estimator(corpus, known, guesses, sample, known[sample])
        for is_all, rows in ((True, np.arange(POSTS)), (False, third)):
            found = estimator.of(rows)
            if found.lows is not None:
                for share, low, high in zip(known[rows].mean(0), *found[-2:], strict=True):
                    yield is_all, share, low - 1e-9 <= share <= high + 1e-9


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--resamples", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draw = np.random.default_rng(options.seed)
    print("Coverage in % by the true share, from", ", ".join(map(str, BANDS[:-1])))
    for taught, split_labels in ((138, False), (800, False), (800, True)):
        source = tables(options.data, taught, split_labels, draw)
        for blind, queued in ((20, 80), (140, 140), (300, 560)):
            covered = defaultdict(list)
            for _ in range(options.resamples):
                for is_all, share, covers in resample(source, blind, queued, draw):
                    covered[is_all, sum(share >= x for x in BANDS)].append(covers)
            name = f"{taught} taught, {12 if split_labels else 3} labels, {blind} blind"
            for is_all in sorted({x for x, _ in covered}, reverse=True):
                bands = (covered.get((is_all, x)) for x in range(1, len(BANDS)))
                figures = (f"{100 * np.mean(x):5.1f}" if x else "    -" for x in bands)
                print(f"{name:<34} {'all' if is_all else 'a third':<8}", *figures, flush=True)


if __name__ == "__main__":
    main()
