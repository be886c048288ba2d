"""What the queue's order saves against a random one, with the teachers serving throughout.

    python benchmarks/effort.py DATA [--corpora NAME...] [--train 0] [--dev 400] [--test 300]

A corpus is the first posts of its files, in five folds. Each run holds one fold out,
and labels the others from a cold start. It is the work of `labeler simulate --fast`, kept in memory
and with fewer refits, so that a small machine can afford it.
"""

import argparse
import ast
import random
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, stdev

from corpora import PARTS, Results
from first_suggestions import CORPORA, as_post, read
from shared_cache import shared_cache

from labeler import Project
from labeler.backends.inputs import ModelInput
from labeler.backends.teachers.panel import Teachers
from labeler.core.metrics import score_posts
from labeler.core.near_duplicates import among
from labeler.core.outlook import Answer, Layout
from labeler.core.picks import Order
from labeler.models.features import FeatureSource
from labeler.queue.quota_names import filled_by
from labeler.queue.quotas import fill_quotas
from labeler.queue.ranking import Situation
from labeler.simulation.effort import in_queue_order
from labeler.workspace import Workspace

FOLDS = 5
REFITS = (25, 50, 100, 200, 300)
SCORED_AT = (50, 100, 300)
RANDOM_ORDERS = 2
SHUFFLES = 100
COMBINATIONS = ("NEU", "POS", "NEG", "NEU+POS", "NEG+NEU")
TUPLES = "rest16-tuples"


class Learner:
    """The teachers of a new project."""

    def __init__(self, workspace):
        self.task = workspace.settings.labelling
        self._teachers = Teachers(workspace.settings, FeatureSource(workspace).cached)

    def predict(self, labelled, posts):
        sample = [post.text for post in posts]
        self._teachers.fit([*map(ModelInput, reversed(labelled))], sample)
        return self._teachers.predict([ModelInput(self.task.without_label(x)) for x in posts])


@contextmanager
def new_project(**options):
    with shared_cache(), tempfile.TemporaryDirectory() as folder, Project(folder) as project:
        project.init(language="en", **options)
        yield project, Learner(Workspace(project.folder))


class Labelling:
    """The guided order. A post's label is read only once the post has been picked."""

    def __init__(self, learner, pool):
        self._learner, self._pool, self._answers = learner, pool, []
        self.labelled = []

    def label(self, count, short):
        scheme, pool = self._learner.task.scheme, self._pool
        found = self._learner.predict(self.labelled, pool)
        texts = [post.text for post in self.labelled]
        situation = Situation(short, labels=len(texts), labelled_texts=texts)
        places = in_queue_order(pool, found, Order.GUIDED, scheme, situation, self._answers, count)
        for place in places:
            self.labelled.append(pool[place])
            self._answers.append(
                Answer(Layout(scheme).outlook_of(found[place]), pool[place].aspects)
            )
        self._pool = [post for place, post in enumerate(pool) if place not in places]


def parser_for(about, corpora):
    parser = argparse.ArgumentParser(description=about.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=corpora)
    for part, posts in (("train", 0), ("dev", 400), ("test", 300)):
        parser.add_argument(f"--{part}", type=int, default=posts, help="posts of that file")
    return parser


def posts_of(corpus, options):
    parts = (read(options.data, corpus, part)[: getattr(options, part)] for part in PARTS)
    return [as_post(record) for records in parts for record in records]


def fold(posts, number):
    """The pool, in a random order and without copies of held-out posts, and the held-out posts."""
    shuffled = random.Random(0).sample(posts, len(posts))
    held_out = shuffled[number::FOLDS]
    is_held = among([post.text for post in posts], [post.text for post in held_out])
    pool = [post for post, held in zip(posts, is_held, strict=True) if not held]
    return random.Random(number).sample(pool, len(pool)), held_out


def learning(learner, pool, held_out):
    """F1 in either order, while the pool lasts."""
    task, labelling, result = learner.task, Labelling(learner, pool), {}
    for labels in (x for x in REFITS if x < len(pool)):
        labelling.label(labels - len(labelling.labelled), {})
        if labels in SCORED_AT:
            found = learner.predict(labelling.labelled, held_out)
            drawn = (random.Random(x).sample(pool, labels) for x in range(RANDOM_ORDERS))
            guided, *at_random = (
                score_posts(held_out, each, task).headline
                for each in [found, *(learner.predict(x, held_out) for x in drawn)]
            )
            result |= {
                f"random F1 at {labels}": fmean(at_random),
                f"gain at {labels}": guided - fmean(at_random),
            }
    return result


def places_taken(posts, quotas):
    filling = {place: filled_by(post.aspects) for place, post in enumerate(posts)}
    return fill_quotas(filling, quotas, lambda places: (posts[x].text for x in places))


def lacking(posts, quotas):
    return Counter(quotas) - Counter({x: len(y) for x, y in places_taken(posts, quotas).items()})


def filling(learner, pool, quotas, step):
    """Labels to fill the quotas. Those that the pool cannot fill are left out."""
    left_out = lacking(pool, quotas)
    quotas = {name: wanted for name, wanted in quotas.items() if name not in left_out}

    def spent(posts):
        return 1 + max(taken[-1] for taken in places_taken(posts, quotas).values())

    labelling = Labelling(learner, pool)
    while short := lacking(labelling.labelled, quotas):
        labelling.label(step, short)
    shuffled = (random.Random(x).sample(pool, len(pool)) for x in range(SHUFFLES))
    return {
        "guided": spent(labelling.labelled),
        "random": fmean(map(spent, shuffled)),
        "quotas": len(quotas),
    }


def measure(name, posts, run):
    """`run` gets each fold's pool and held-out posts. Its results are saved as they come."""
    results = Results("effort")
    runs = [results.get(f"{name} {len(posts)} {x}", run, *fold(posts, x)) for x in range(FOLDS)]
    for figure in runs[0]:
        values = [each[figure] for each in runs]
        print(f"{name}, {figure}: {fmean(values):.2f} ± {stdev(values):.2f}", flush=True)


def measure_corpus(learner, corpus, options):
    posts, quota = posts_of(corpus, options), options.quota
    if not options.only_quotas:
        measure(corpus, posts, lambda pool, held_out: learning(learner, pool, held_out))
    if corpus.startswith("twitter"):
        quotas = dict.fromkeys(COMBINATIONS, quota)
        measure(f"{corpus} quotas of {quota}", posts, lambda x, _: filling(learner, x, quotas, 10))


def measure_categories(data):
    """Eight posts of each. It is a MATE project, since sentiments do not bear on these quotas."""
    file = data / TUPLES / "train.txt"
    lines = file.read_text("utf-8").splitlines()
    names = sorted({x[1] for line in lines for x in ast.literal_eval(line.partition("####")[2])})
    with new_project(task="mate", categories=names) as (project, learner):
        project.import_files(file, split="train", skip_bad=True)
        posts = [post for post in project.posts() if post.aspects is not None]
        quotas = dict.fromkeys(names, 8)
        measure(TUPLES, posts, lambda pool, _: filling(learner, pool, quotas, 20))


def main():
    parser = parser_for(__doc__, [*CORPORA, TUPLES])
    parser.add_argument("--quota", type=int, default=16, help="of each of five combinations")
    parser.add_argument("--only-quotas", action="store_true")
    options = parser.parse_args()
    with new_project() as (_, learner):
        for corpus in (x for x in options.corpora if x != TUPLES):
            measure_corpus(learner, corpus, options)
    if TUPLES in options.corpora:
        measure_categories(options.data)


if __name__ == "__main__":
    main()
