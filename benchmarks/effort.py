"""Labels spent from a cold start, by `labeler simulate` on the Twitter corpora.

    python benchmarks/effort.py DATA [--seeds 5] [--gmp]

It resumes where it was stopped.
"""

import argparse
import logging
from pathlib import Path

from corpora import RESULTS

from labeler import Project

COMMON = dict.fromkeys(["NEU", "POS", "NEG", "NEU+POS", "NEG+NEU"], 16)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--strategies", nargs="+", default=["guided", "delta", "random"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--budget", type=int, default=300)
    parser.add_argument("--gmp", action="store_true", help="train GMP itself, not its stand-in")
    parser.add_argument("--no-quotas", action="store_true")
    options = parser.parse_args()
    logging.getLogger("labeler").setLevel(logging.ERROR)  # it would note the missing pictures
    with Project(RESULTS / "effort") as project:
        for corpus in options.corpora:
            result = project.simulate(
                options.data / corpus / "train.json",
                test=options.data / corpus / "test.json",
                quota={} if options.no_quotas else COMMON,
                strategies=options.strategies,
                seeds=options.seeds,
                budget=options.budget,
                fast=not options.gmp,
                chart=RESULTS / f"{corpus}.svg",
            )
            for name, effort in result.strategies.items():
                print(f"{corpus} {name}, {result.train_posts} train posts")
                print("  to fill the quotas:", effort.labels_to_quota, "dev:", effort.dev_labels)
                print("  to match random:", effort.labels_to_match, effort.labels_to_match_by_seed)
                print("  edits:", effort.edits_per_post, "unaided:", effort.edits_per_post_unaided)
                print("  to halve the errors:", effort.checks_to_halve, "of", result.test_posts)
                print(" ", *(f"{n}: {x:.1f}±{y:.1f}" for n, x, y in effort.mean_curve), flush=True)


if __name__ == "__main__":
    main()
