"""Quality and retrain time on the GMP authors' few-shot splits and on MAMS, through `Project`.

    python benchmarks/few_shot.py DATA [EXPERIMENT...] [--images DIR]

DATA holds twitter15/ and twitter17/, each with train.json, test.json, captions.json and
few-shot/SPLIT/{train,dev}.json, and mams/ with its three XML files. Each result is saved as it
comes, and a second run does only what is missing.

The tweets' pictures are read from DIR/twitter15 and DIR/twitter17, or from DIR itself, and those
results are kept apart. The runs share the teachers' cached work, except the timed ones.
"""

import argparse
import json
import logging
import tempfile
import time
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from corpora import Results, load, splits_of
from fusing import fusion_scores
from shared_cache import shared_cache

from labeler import Project
from labeler.models.pool_scores import score_pool
from labeler.models.scoring import Scorer
from labeler.store.models import TEACHERS
from labeler.workspace import Workspace


@dataclass(frozen=True)
class Experiment:
    settings: str = ""
    labels: int | None = None
    recipe: str = "full"


PAPER_ENCODER = 'model.image_encoder = "microsoft/resnet-50"'
EXPERIMENTS = {
    "jmasa": Experiment(),
    "quick": Experiment(),
    "mate": Experiment('task = "mate"'),
    "masc": Experiment('task = "masc"'),
    "masc-fusion": Experiment('task = "masc"'),
    "no-teachers": Experiment("teachers.enabled = false"),
    "no-prompt": Experiment("model.prompt = false\nmodel.multitask = false"),
    "no-caption": Experiment("model.captions = false"),
    "500-labels": Experiment(labels=500),
    "all-labels": Experiment(labels=10**6),
    "jmasa-700": Experiment("teachers.pool_size = 700"),
    "no-image": Experiment("model.image_slots = 0\nmodel.captions = false"),
    "whole": Experiment("model.neuron_share = 1"),
    "small": Experiment("model.neuron_share = 0.35"),
    "paper": Experiment(PAPER_ENCODER, recipe="paper"),
    "paper-no-prompt": Experiment(f"{PAPER_ENCODER}\nmodel.prompt = false", recipe="paper"),
    "retrain-time": Experiment(),
    "read-ahead-time": Experiment(),
    "paper-time": Experiment(PAPER_ENCODER),
}
PAPER_EPOCHS, TIMED_EPOCHS = 70, 2


def pictures_of(images, corpus, posts):
    """The folder with a corpus's pictures. Without them a run would pass for one that had them."""
    if not images or not any(post.get("image") for post in posts):
        return None
    folder = images / corpus if (images / corpus).is_dir() else images
    if missing := [x["image"] for x in posts if not (folder / x["image"]).is_file()]:
        message = f"{folder} lacks {len(missing)} of {len(posts)} pictures, such as {missing[0]}."
        if len(missing) > len(posts) / 2:
            raise SystemExit(message)
        print(message)
    return folder


def run(name, data, corpus, split, seed, images=None):
    experiment, parts = EXPERIMENTS[name], load(data, corpus, split, EXPERIMENTS[name].labels)
    images = pictures_of(images, corpus, [post for posts in parts.values() for post in posts])
    cache = nullcontext() if name.endswith("-time") else shared_cache()
    with tempfile.TemporaryDirectory() as temporary, cache:
        folder = Path(temporary)
        (folder / "labeler.toml").write_text(f"{experiment.settings}\ntraining.seed = {seed}")
        for part, posts in parts.items():
            lines = (json.dumps(post) + "\n" for post in posts)
            (folder / f"{part}.jsonl").write_text("".join(lines))
        with Project(folder) as project:
            # Test posts go in without labels, so that their retweets stay out of training.
            add = partial(project.import_files, images=images)
            add(folder / "test.jsonl", split="test", unlabelled=True)
            add(folder / "dev.jsonl", split="dev")
            add(folder / "train.jsonl", split="train")
            add(folder / "pool.jsonl", split="train", unlabelled=True)
            if name == "paper-time":
                return paper_time(folder)
            if name == "read-ahead-time":
                read_ahead(folder)
            result = retrained(project, images, recipe=experiment.recipe)
            if name == "quick":
                result["calibration_error"] = calibration_error(project, images)
                result["quick"] = retrained(project, images, quick=True)
            if name == "masc-fusion":
                add(folder / "test.jsonl")
                labelled = [post for post in project.posts() if post.aspects is not None]
                test, dev = ([x for x in labelled if x.role == role] for role in ("test", "dev"))
                result["fusion"] = fusion_scores(project, test, dev)
            return result


def read_ahead(folder):
    """What the live loop does while people label: the serving teachers score the pool."""
    workspace = Workspace(folder)
    with closing(workspace.database):
        score_pool(workspace, Scorer(workspace), TEACHERS, beyond_head=True)


def retrained(project, images, **options):
    """The new model is scored whether or not it won on dev."""
    started = time.process_time()
    model = project.retrain(**options).model
    times = {"seconds": model.seconds, "cpu_seconds": round(time.process_time() - started)}
    project.use_model(model.version)
    return tested(project, images) | times | {"labels": model.labels, "won_on_dev": model.active}


def tested(project, images):
    started = time.perf_counter()
    file = project.folder / "test.jsonl"
    scores = project.evaluate(file, images=images).scores
    return asdict(scores) | {
        "posts_per_second": round(scores.posts / (time.perf_counter() - started), 1)
    }


def calibration_error(project, images):
    """The gap between confidence and accuracy on the spans that were found, over ten bins."""
    gaps, count, file = [0.0] * 10, 0, project.folder / "test.jsonl"
    records = map(json.loads, file.read_text().splitlines())
    for record, (_, prediction) in zip(records, project.predict(file, images=images), strict=True):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="*", default=["jmasa"], help=", ".join(EXPERIMENTS))
    parser.add_argument("--corpora", nargs="+", default=["twitter15", "twitter17"])
    parser.add_argument("--splits", nargs="+", help="default: all of each corpus")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--images", type=Path, metavar="DIR", help="the tweets' pictures")
    options = parser.parse_args()

    logging.getLogger("labeler").setLevel(logging.ERROR)  # it would note the missing pictures
    results = Results("labeler-pictures" if options.images else "labeler")
    for name in options.experiments:
        for corpus in options.corpora:
            for split in options.splits or splits_of(options.data, corpus):
                for seed in options.seeds:
                    key = f"{name} {corpus} {split} {seed}"
                    results.get(key, run, name, options.data, corpus, split, seed, options.images)
    results.print_summary()


if __name__ == "__main__":
    main()
