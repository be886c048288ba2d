"""Each feature's time through the command line, HTTP and Python. `speed.py` has the peer.

    python benchmarks/commands.py DATA MSED [PART...]

The model is trained on 138 MAMS posts, and nothing was tuned to MAMS or MSED. `training` makes
it, and later runs of the other parts reuse it.
"""

import argparse
import csv
import json
import logging
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import peer_tagger
import transformers
from corpora import RESULTS, load
from PIL import Image

from labeler import Project
from labeler.backends.vlm import CAPTION_REQUEST, CAPTION_TOKENS
from labeler.contexts.generator import ContextWriter
from labeler.contexts.templates import template_named
from labeler.core.contexts import request_about
from labeler.studio.access import backend_credentials
from labeler.workspace import Workspace

TRAINED = RESULTS / "speed" / "project"
# The backend of `labeler serve`, without its loop, which would need Label Studio.
BACKEND_SCRIPT = """
import socket, sys, pathlib
from labeler.loop.backend import ProjectBackend
from labeler.models import scoring
from labeler import workspace
from labeler.studio import access, server
space = workspace.Workspace(pathlib.Path(sys.argv[1]))
backend = ProjectBackend(space, scoring.Scorer(space), print)
app = server.create_app(backend, access.backend_credentials(space))
with server.serving(app, socket.socket(fileno=int(sys.argv[2]))):
    sys.stdin.read()
"""


def timed(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def command(*arguments):
    return timed(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def labeler(folder, *arguments):
    return command("-m", "labeler", "--project", folder, *map(str, arguments))


def p95(times):
    return statistics.quantiles(times, n=20)[-1]


def show(name, ours, **peers):
    ratios = (f"{peer} {seconds:.4g} s, {seconds / ours:.1f}×" for peer, seconds in peers.items())
    print(f"{name:<52} {ours:8.4g} s   {'; '.join(ratios)}", flush=True)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


class Benchmark:
    def __init__(self, data, msed, scratch):
        self.scratch = scratch
        self.mams = load(data, "mams", "0")
        self.pictures = msed / "test" / "images"
        with (msed / "test" / "test.csv").open(encoding="utf-8") as file:
            self.msed = [" ".join(row["Caption"].split()) for row in csv.DictReader(file)]
        reviews = [post["text"] for post in self.mams["test"]]
        long = [" ".join(reviews[first : first + 10]) for first in range(0, 320, 10)]
        self.inputs = {"MAMS": reviews, "MSED": self.msed[:500], "long": long}

    def copy(self, name):
        return shutil.copytree(TRAINED, self.scratch / name)

    def file(self, name, records):
        return write_lines(self.scratch / f"{name}.jsonl", map(json.dumps, records))

    def training(self):
        shutil.rmtree(TRAINED.parent, ignore_errors=True)
        TRAINED.parent.mkdir(parents=True)
        files = {name: self.file(name, posts) for name, posts in self.mams.items()}
        with Project(TRAINED) as project:
            project.import_files(files["test"], split="test", unlabelled=True)
            project.import_files(files["dev"], split="dev")
            project.import_files(files["train"], split="train")
            project.import_files(files["pool"], split="train", unlabelled=True)
            show("CLI retrain, a project's first", labeler(TRAINED, "retrain"))
            project.use_model(1)
            peer = peer_tagger.run(self.mams, 1e-4, 12)
            print(f"Test F1: {project.evaluate(files['test']).scores.f1}, peer {peer['f1']}")
        quick = labeler(self.copy("quick"), "retrain", "--quick")
        show("CLI retrain --quick", quick, peer=peer["seconds"])

    def scoring(self):
        folder = self.copy("scoring")
        with Project(folder) as project, self.backend(folder) as predict:
            for name, texts in self.inputs.items():
                predict(texts[:4])
                list(project.predict(texts[:4]))
                ours = timed(list, project.predict(texts))
                show(f"Python predict, {len(texts)} {name} posts", ours)
                show(f"HTTP /predict, {len(texts)} {name} posts", timed(predict, texts))
            unscored = project.status().unscored
            show(f"Python next_posts, scoring a pool of {unscored}", timed(project.next_posts, 20))

    def latency(self):
        folder = self.copy("latency")
        for name in ("MAMS", "MSED"):
            texts = self.inputs[name][:200]
            stored = [{"id": f"{name}{n}", "text": f"{text} ."} for n, text in enumerate(texts)]
            with Project(folder) as project, self.backend(folder) as predict:
                project.import_files(self.file("stored", stored), split="train")
                tasks = [{"post_id": each["id"], "text": each["text"]} for each in stored]
                predict(tasks)
                scored, unseen = (p95([timed(predict, [x]) for x in y]) for y in (tasks, texts))
                show(f"HTTP /predict p95, a scored {name} task", scored)
                show(f"HTTP /predict p95, an unseen {name} task", unseen)

    @contextmanager
    def backend(self, folder):
        headers = {"Authorization": backend_credentials(Workspace(folder)).header}
        with socket.create_server(("127.0.0.1", 0)) as listener:
            arguments = [sys.executable, "-c", BACKEND_SCRIPT, folder, str(listener.fileno())]
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with (
                subprocess.Popen(arguments, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]),
                httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=600) as client,
            ):

                def predict(items):
                    tasks = [{"data": {"text": x} if isinstance(x, str) else x} for x in items]
                    client.post("/predict", json={"tasks": tasks}).raise_for_status()

                yield predict

    def generating(self):
        count, by_stock = 32, 2
        rows = [{"text": self.msed[n], "image": f"{n + 1}.jpg"} for n in range(count)]
        folder = self.scratch / "generating"
        with Project(folder) as project:
            project.import_files(self.file("pictured", rows), images=self.pictures, split="train")
            name, posts = project.settings.context.generator, project.posts()
            request = project.context_templates()[project.context_template]
        processor = transformers.AutoProcessor.from_pretrained(name)
        model = transformers.AutoModelForImageTextToText.from_pretrained(name)

        def stock(prompt, tokens):
            def one(post):
                content = [{"type": "image"}, {"type": "text", "text": prompt(post)}]
                chat = [{"role": "user", "content": content}]
                text = processor.apply_chat_template(chat, add_generation_prompt=True)
                images = [Image.open(post.picture_path).convert("RGB")]
                batch = processor(text=text, images=images, return_tensors="pt")
                model.generate(**batch.to(model.dtype), max_new_tokens=tokens, do_sample=False)

            return statistics.mean(timed(one, post) for post in posts[:by_stock])

        captions = stock(lambda _: CAPTION_REQUEST, CAPTION_TOKENS)
        second = shutil.copytree(folder, self.scratch / "generating-cli")
        with Project(folder) as project:
            ours = timed(project.prepare_pictures, everything=True) / count
            show("Python captions and features, per picture", ours, stock=captions)
        ours = labeler(second, "pictures", "--all") / count
        show(f"CLI pictures, per picture of {count}", ours, stock=captions)
        workspace = Workspace(folder)
        contexts = stock(
            lambda post: request_about(post, request), workspace.settings.context.max_tokens
        )
        template = template_named(workspace, "historical")
        ours = (
            timed(ContextWriter(workspace).store_missing, template, [x.id for x in posts]) / count
        )
        show("Python contexts, per post with a picture", ours, stock=contexts)

    def starting(self):
        folder = self.copy("starting")
        labeler(folder, "sample", "--per-combo", 16)
        labeler(folder, "report")  # it scores part of the pool, so `status` has a forecast to make
        rounds = [
            (command("-c", "import torch"), labeler(folder, "--help"), labeler(folder, "status"))
            for _ in range(9)
        ]
        peer, helping, status = map(statistics.median, zip(*rounds, strict=True))
        show("CLI --help", helping, torch=peer)
        show("CLI status, with open quotas", status, torch=peer)

    def bookkeeping(self):
        folder = self.copy("bookkeeping")
        for arguments in (["evaluate"], ["report"], ["annotators"], ["review", "--dry-run"]):
            show(f"CLI {arguments[0]}, the MAMS project", labeler(folder, *arguments))


def main():
    parts = ["training", "scoring", "latency", "generating", "starting", "bookkeeping"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("msed", type=Path)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("labeler").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options.data, options.msed, Path(scratch))
        for part in options.parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
