"""How often the intervals of `insights` and `status` hold, and what a blind label is worth.

    python benchmarks/shares.py DATA

The teachers predict each half of a corpus's posts, from up to 138 labels of the other half. Each
resample draws from those, with replacement. The queue labels its likeliest negative posts and its
hardest ones, and the first dev posts in random order are labelled blind. Coverage is by label.
"""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpora import FEW, RESULTS
from effort import new_project, parser_for, posts_of
from first_suggestions import CORPORA

from labeler.core.blind_draw import Corpus, blind_draw
from labeler.core.metrics import score_posts
from labeler.core.outlook import expected_errors
from labeler.core.picks import Order
from labeler.core.questions import Questions
from labeler.core.shares import Basis, Estimator, Guesses
from labeler.core.tasks import Task
from labeler.report.accuracy import READ_BY_TEACHERS
from labeler.simulation.effort import checks_to_halve

POSTS = 2000
QUESTIONS = Questions(Task.JMASA)


class Case(NamedTuple):
    blind: int
    queued: int
    """Train labels that the queue chose."""
    read: int = READ_BY_TEACHERS
    retweeted: bool = False


CASES = {
    "140 blind, 140 queued": Case(140, 140),
    "20 blind, 80 queued": Case(20, 80),
    "140 blind, 560 queued": Case(140, 560),
    "140 blind, 1,400 queued": Case(140, 1400),
    "140 blind, 140 queued, 200 read": Case(140, 140, read=200),
    "140 blind, 140 queued, retweets": Case(140, 140, retweeted=True),
}


def by_teachers(learner, corpus, options):
    """The predictions are saved, since T5 is slow."""
    sizes = f"{options.train}-{options.dev}-{options.test}"
    path = RESULTS / f"teachers-{Path(corpus).name}-{sizes}.pickle"
    if not path.exists():
        posts = posts_of(corpus, options)
        one, other = posts[::2], posts[1::2]
        found = learner.predict(other[:FEW], one) + learner.predict(one[:FEW], other)
        RESULTS.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps((one + other, found)))
    return pickle.loads(path.read_bytes())


class Source:
    def __init__(self, posts, predictions):
        self.posts, self.predictions = posts, predictions
        pairs = zip(posts, predictions, strict=True)
        self.truth = np.array([QUESTIONS.truth(x.aspects, y) for x, y in pairs], float)
        self.chances = np.array([*map(QUESTIONS.chances, predictions)])
        self.answers = np.array([QUESTIONS.answers(x.likeliest) for x in predictions], float)
        self.doubts = np.array([*map(expected_errors, predictions)])
        # The model errs differently on short and long posts, which is the hard case for groups.
        lengths = np.array([len(post.text) for post in posts])
        self.thirds = np.searchsorted(np.quantile(lengths, [1 / 3, 2 / 3]), lengths)


def resample(source, case, draw):
    """Yield (what was measured, its value) for one corpus."""
    copies = draw.zipf(2.5, POSTS).clip(max=200) if case.retweeted else np.ones(POSTS, int)
    texts = np.repeat(np.arange(POSTS, dtype=np.uint64), copies)
    drawn = draw.integers(len(source.posts), size=POSTS)[texts]
    is_dev = (draw.random(POSTS) < 0.2)[texts]
    truth, chances, doubts = source.truth[drawn], source.chances[drawn], source.doubts[drawn]
    is_first = np.append(True, texts[1:] != texts[:-1])
    is_labelled = is_dev & is_first & ((is_dev & is_first).cumsum() <= case.blind)
    for merit, share in ((chances[:, QUESTIONS.labels.index("NEG")], 0.25), (doubts, 0.75)):
        is_free = is_first & ~is_dev & ~is_labelled
        is_labelled[np.argsort(-merit * is_free)[: round(share * case.queued)]] = True
    nothing, pool = np.zeros(len(texts), int), ~is_dev & ~is_labelled
    corpus = Corpus(texts, is_labelled, ~is_dev, is_dev, is_dev, nothing > 0, nothing, nothing)
    guesses = Guesses(
        pool & (pool.cumsum() <= case.read * copies.mean()), chances, source.answers[drawn], doubts
    )
    known = np.column_stack([truth[:, :-1], np.ones(len(truth))])
    blind = blind_draw(corpus)
    estimator = Estimator(corpus, known, guesses, blind, truth[blind])
    actual = np.where(is_labelled[:, None], known, truth)

    sixths = draw.integers(6, size=len(texts))
    groups = [("all", nothing == 0)]
    groups += [("by length", source.thirds[drawn] == x) for x in range(3)]
    groups += [("in sixths", sixths == x) for x in range(6)]
    for kind, is_member in groups:
        found, wanted = estimator.of(np.flatnonzero(is_member)), actual[is_member].mean(0)
        if found.basis is Basis.CORRECTED:
            covers = (np.array(found.lows) - 1e-9 <= wanted) & (wanted - 1e-9 <= found.highs)
            yield kind, covers[:-1]
        if kind == "all":
            yield "right", covers[-1:]
            # The same interval with a model that knows nothing, so that only the model counts.
            blank = Guesses(guesses.is_read, 0 * chances, 0 * chances, 0 * doubts)
            alone = Estimator(corpus, known, blank, blind, truth[blind]).of(np.arange(len(texts)))
            yield "widths", [np.subtract(x.highs, x.lows)[:-1] for x in (alone, found)]
            yield (
                "errors",
                100
                * np.array(
                    [
                        found.shares,
                        guesses.answers.mean(0),
                        truth[is_labelled].mean(0),
                        truth[blind].mean(0),
                    ]
                )[:, :-1]
                - 100 * wanted[:-1],
            )
    front = np.argsort(-doubts * pool)[:100]
    yield "gain", (estimator.errors_at_front(100, pool.sum()), 100 - truth[front, -1].sum())


def score_coverage(source, size, draw, resamples):
    """Of the bars on the report's learning curve."""
    whole, covered = score_posts(source.posts, source.predictions, Task.JMASA).headline, 0
    for rows in draw.integers(len(source.posts), size=(resamples, size)):
        some = [source.posts[x] for x in rows], [source.predictions[x] for x in rows]
        low, high = score_posts(*some, Task.JMASA).bounds
        covered += low <= whole <= high
    return 100 * covered / resamples


def fewer_checks(source, order):
    """How many times fewer checks than at random halve the errors."""
    given = source.posts, source.predictions
    at_random, ours = (checks_to_halve(*given, x, Task.JMASA) for x in (Order.RANDOM, order))
    return round(at_random / ours, 2)


def main():
    parser = parser_for(__doc__, CORPORA)
    parser.add_argument("--cases", type=int, default=len(CASES), help="only the first so many")
    parser.add_argument("--resamples", type=int, default=500)
    options = parser.parse_args()
    np.set_printoptions(precision=1, suppress=True)
    with new_project() as (_, learner):
        found = {x: by_teachers(learner, x, options) for x in options.corpora}
    for corpus, predicted in found.items():
        source = Source(*predicted)
        draw = np.random.default_rng(0)
        print(f"{corpus}: {score_posts(source.posts, source.predictions, Task.JMASA)}")
        print(
            "  F1 covered:",
            [score_coverage(source, x, draw, options.resamples) for x in (30, 140)],
        )
        print("  fewer checks:", {str(x): fewer_checks(source, x) for x in Order})
        for name, case in [*CASES.items()][: options.cases]:
            results = defaultdict(list)
            for _ in range(options.resamples):
                for kind, value in resample(source, case, draw):
                    results[kind].append(value)
            alone, ours = np.mean(np.square(results.pop("widths")), 0)
            errors = np.sqrt(np.mean(np.square(results.pop("errors")), (0, 2)))
            said, was = np.mean(results.pop("gain"), 0)
            print(f"  {name}:", *(f"{x} {100 * np.mean(y, 0)}" for x, y in results.items()))
            print(
                f"    worth {np.mean(alone / ours):.2f} {alone / ours};",
                f"points off (ours, model, labels, blind) {errors};",
                f"wrong in the next 100: said {said:.0f}, were {was:.0f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
