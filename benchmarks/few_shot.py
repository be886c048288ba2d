"""Quality and retrain time on the GMP authors' few-shot splits and on MAMS, through `Project`.

    python benchmarks/few_shot.py DATA [EXPERIMENT...]

DATA holds twitter15/ and twitter17/, each with train.json, test.json, captions.json and
few-shot/SPLIT/{train,dev}.json, and mams/ with its three XML files. Each result is saved as it
comes, and a second run does only what is missing.

The runs on a corpus share the teachers' cached work, so only a result marked `cold` has the time
of a first retrain.
"""

import argparse
import json
import logging
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from corpora import RESULTS, Results, load, splits_of
from fusing import fusion_scores

from labeler import Project


@dataclass(frozen=True)
class Experiment:
    settings: str = ""
    labels: int | None = None


EXPERIMENTS = {
    "jmasa": Experiment(),
    "mate": Experiment('task = "mate"'),
    "masc": Experiment('task = "masc"'),
    "masc-fusion": Experiment('task = "masc"'),
    "no-teachers": Experiment("teachers.enabled = false"),
    "no-prompt": Experiment("model.prompt = false\nmodel.multitask = false"),
    "no-caption": Experiment("model.captions = false"),
    "500-labels": Experiment(labels=500),
    "all-labels": Experiment(labels=10**6),
    "paper-time": Experiment(),
}
QUICK_SPLIT = "42"  # both corpora have it
PAPER_EPOCHS, TIMED_EPOCHS = 70, 2


def run(name, data, corpus, split, seed):
    experiment = EXPERIMENTS[name]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "labeler.toml").write_text(f"{experiment.settings}\ntraining.seed = {seed}")
        for part, posts in load(data, corpus, split, experiment.labels).items():
            lines = (json.dumps(post) + "\n" for post in posts)
            (folder / f"{part}.jsonl").write_text("".join(lines))
        with Project(folder) as project:
            # Test posts go in without labels, so that their retweets stay out of training.
            project.import_files(folder / "test.jsonl", split="test", unlabelled=True)
            project.import_files(folder / "dev.jsonl", split="dev")
            project.import_files(folder / "train.jsonl", split="train")
            project.import_files(folder / "pool.jsonl", split="train", unlabelled=True)
            if name == "paper-time":
                return paper_time(folder)
            shared = RESULTS / f"{corpus}-cache.db"
            cold = not copy_cache(shared, folder / "labeler.db")
            result = retrained(project) | {"cold": cold}
            copy_cache(folder / "labeler.db", shared)
            if name == "jmasa" and split == QUICK_SPLIT:
                result["calibration_error"] = calibration_error(project, folder / "test.jsonl")
                result["quick"] = retrained(project, quick=True)
            if name == "masc-fusion":
                project.import_files(folder / "test.jsonl")
                labelled = [post for post in project.posts() if post.aspects is not None]
                test, dev = ([x for x in labelled if x.role == role] for role in ("test", "dev"))
                result["model"] = fusion_scores(project, test, dev)
                with (folder / "labeler.toml").open("a") as file:
                    file.write('\ncontext.scorer = "teacher"')
                result["teacher"] = fusion_scores(project, test, dev)
            return result


def retrained(project, **options):
    """The new model is scored whether or not it won on dev."""
    model = project.retrain(**options).model
    project.use_model(model.version)
    facts = {"labels": model.labels, "seconds": model.seconds, "won_on_dev": model.active}
    return tested(project) | facts


def tested(project):
    started = time.perf_counter()
    file = project.folder / "test.jsonl"
    scores = project.evaluate(file).scores
    return asdict(scores) | {
        "posts_per_second": round(scores.posts / (time.perf_counter() - started), 1)
    }


def calibration_error(project, file):
    """The gap between confidence and accuracy on the spans that were found, over ten bins."""
    gaps, count = [0.0] * 10, 0
    records = map(json.loads, file.read_text().splitlines())
    for record, (_, prediction) in zip(records, project.predict(file), strict=True):
        true = {(x["start"], x["end"]): x["sentiment"] for x in record["aspects"]}
        for aspect in (each for each in prediction.aspects if each.span in true):
            sure = max(aspect.probabilities.values())
            gaps[min(9, int(10 * sure))] += sure - (aspect.sentiment == true[aspect.span])
            count += 1
    return round(100 * sum(map(abs, gaps)) / count, 1)


def paper_time(folder):
    """Time a few epochs, after one for warming up, each with its pass over dev."""
    epoch_starts = []

    def note(activity, done, total):
        if activity == "Training" and done % (total // PAPER_EPOCHS) == 1:
            epoch_starts.append(time.perf_counter())
            if len(epoch_starts) == TIMED_EPOCHS + 2:
                raise KeyboardInterrupt

    with Project(folder, progress=note) as project, suppress(KeyboardInterrupt):
        project.retrain(recipe="paper")
    return {"seconds": round((epoch_starts[-1] - epoch_starts[1]) / TIMED_EPOCHS * PAPER_EPOCHS)}


def copy_cache(source, target):
    """Return whether there was one to copy."""
    if not source.exists():
        return False
    with closing(sqlite3.connect(target)) as connection, connection:
        connection.execute("ATTACH ? AS source", [str(source)])
        connection.execute(
            "CREATE TABLE IF NOT EXISTS main.features "
            "(digest, encoder, features, PRIMARY KEY (digest, encoder))"
        )
        connection.execute("INSERT OR IGNORE INTO main.features SELECT * FROM source.features")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="*", default=["jmasa"], help=", ".join(EXPERIMENTS))
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--splits", nargs="+", help="default: all of each corpus")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()

    logging.getLogger("labeler").setLevel(logging.ERROR)  # it would note the missing pictures
    results = Results("labeler")
    for name in options.experiments:
        for corpus in options.corpora:
            for split in options.splits or splits_of(options.data, corpus):
                for seed in options.seeds:
                    key = f"{name} {corpus} {split} {seed}"
                    results.get(key, run, name, options.data, corpus, split, seed)
    results.print_summary()


if __name__ == "__main__":
    main()
