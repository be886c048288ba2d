"""How often the stopping rule's interval covers the truth, and how often it says to stop too early.

    python benchmarks/stopping.py DATA

The stand-in learns from the posts that the queue picks, and retrains every 40 labels. Each resample
draws dev posts from 600 that it never saw, one for every four train labels, and promotes models as
the loop does. The truth is the trend of the same serving models on all 600.
"""

import argparse
from itertools import repeat
from pathlib import Path

import numpy as np
from stand_in import CORPORA, StandIn

from labeler.core import stopping
from labeler.core.outlook import expected_errors
from labeler.core.stopping import Retrain, trend_of
from labeler.core.tasks import Task

HELD_OUT = 600
STEP = 40
CHECKED_AT = (240, 400, 800)

# For speed, each answer is scored once, and the rule is handed those counts in its place.
COUNT, stopping._counts = stopping._counts, lambda label, counted, task: counted


def learning_curve(model, seed):
    """The labels of the held-out posts, and each model's answers for them."""
    order = np.random.default_rng(seed).permutation(len(model.posts)).tolist()
    held_out, taken, pool = order[:HELD_OUT], order[HELD_OUT:][:STEP], order[HELD_OUT:][STEP:]
    answers = {}
    while len(taken) <= max(CHECKED_AT):
        model.fit(taken)
        answers[len(taken)] = [each.likeliest for each in model.predict(held_out)]
        pool = [pool[x] for x in np.argsort([-expected_errors(x) for x in model.predict(pool)])]
        taken, pool = taken + pool[:STEP], pool[STEP:]
    return [model.posts[x].aspects for x in held_out], answers


def check(truth, answers, dev_target, resamples, random):
    """Yield for each trend: its labels, whether it covers, its margin, and whether it says stop."""
    counts = {n: np.array([*map(COUNT, truth, x, repeat(Task.JMASA))]) for n, x in answers.items()}

    def score(labels, rows=slice(None)):
        hits, total = counts[labels][rows].sum(0)
        return 100 * hits / total

    whole = {labels: score(labels) for labels in answers}
    for dev in random.integers(len(truth), size=(resamples, dev_target)):
        retrains, true_scores, serving = [], {}, None
        for labels in answers:
            # A larger dev set is taken to be imported, and so complete from the start.
            rows = dev[: labels // 4] if dev_target <= 140 else dev
            if len(rows) < 30:
                continue
            if serving is None or score(labels, rows) >= score(serving, rows):
                serving = labels
            retrains.append(Retrain(labels, dict(enumerate(counts[serving][rows].tolist()))))
            true_scores[labels] = whole[serving]
            if labels not in CHECKED_AT:
                continue
            if trend := trend_of(retrains, dict.fromkeys(range(len(rows))), Task.JMASA):
                window = [x for x in true_scores if x >= trend.from_labels]
                slope = np.polyfit(np.log2(window), [true_scores[x] for x in window], 1)[0]
                of_all = np.polyfit(np.log2(window), [whole[x] for x in window], 1)[0]
                covers = (abs(trend.gain - x) <= trend.margin for x in (slope, of_all))
                yield (
                    labels,
                    *covers,
                    trend.is_flat,
                    trend.is_flat and of_all >= 3,
                    trend.margin,
                    of_all,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=CORPORA)
    parser.add_argument("--resamples", type=int, default=500)
    options = parser.parse_args()
    print("corpus, dev, labels: % covered (served, all models), % stop, % too early, margin, gain")
    for corpus in options.corpora:
        truth, answers = learning_curve(StandIn(options.data, corpus), 0)
        for dev_target in (140, 400):
            random = np.random.default_rng(0)
            found = np.array([*check(truth, answers, dev_target, options.resamples, random)])
            for labels in CHECKED_AT:
                *shares, margin, gain = found[found[:, 0] == labels, 1:].mean(0)
                figures = (f"{100 * each:.1f}" for each in shares)
                print(
                    f"{corpus}, {dev_target}, {labels}:",
                    *figures,
                    f"±{margin:.1f} {gain:.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
