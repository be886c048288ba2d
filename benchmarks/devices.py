"""The time of a first suggestion, a retrain and scoring, on a GPU and on the processor.

    python benchmarks/devices.py POSTS [--devices cuda cpu] [--random-weights FOLDER]

POSTS is a labelled JSON Lines file. A project gets 138 of its labels to train on, 138 as dev, and
the other posts as its pool. On a machine that cannot download models, FOLDER has each default
model's configuration and tokenizer under its hub name. They get random weights of the real size,
so the times stand for the real ones and the scores mean nothing.
"""

import argparse
import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import transformers

import labeler
from labeler.settings import Settings

LABELS = 138
MODELS = ("model.backbone", "teachers.tagger", "teachers.entity_tagger", "teachers.sentiment")


def use_random_weights(folder):
    for setting in MODELS:
        section, key = setting.split(".")
        path = folder / getattr(getattr(Settings(), section), key)
        if not (path / "model.safetensors").exists():
            config = transformers.AutoConfig.from_pretrained(path)
            getattr(transformers, config.architectures[0])(config).save_pretrained(path)
        os.environ[f"LABELER_{section}__{key}".upper()] = str(path)


def timed(name, work):
    started = time.perf_counter()
    result = work()
    print(f"  {name}: {time.perf_counter() - started:.1f} s", flush=True)
    return result


def run(rows, folder, device):
    os.environ["LABELER_MODEL__DEVICE"] = device
    parts = [
        [row | {"split": "train"} for row in rows[:LABELS]],
        [row | {"split": "dev"} for row in rows[LABELS : 2 * LABELS]],
        [{"text": row["text"], "split": "train"} for row in rows[2 * LABELS :]],
    ]
    file = folder / "posts.jsonl"
    file.write_text("".join(f"{json.dumps(row)}\n" for part in parts for row in part), "utf-8")
    texts = [row["text"] for row in rows[-1000:]]
    with labeler.Project(folder / "project") as project:
        project.import_files(file)
        report = timed("A first full retrain", project.retrain)
        timed("A quick retrain", lambda: project.retrain(quick=True))
        project.export_model(folder / "model", model=report.model.version)
    model = labeler.load(folder / "model", device=device)
    [*model.predict(texts[:50])]
    timed(f"Scoring {len(texts):,} posts", lambda: [*model.predict(texts)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--devices", nargs="+", default=["cuda", "cpu"])
    parser.add_argument("--random-weights", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    if given.random_weights:
        use_random_weights(given.random_weights.resolve())
    rows = [*map(json.loads, given.posts.read_text("utf-8").splitlines())]
    for device in given.devices:
        print(device, flush=True)
        with TemporaryDirectory() as folder:
            run(rows, Path(folder), device)


if __name__ == "__main__":
    main()
