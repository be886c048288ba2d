"""Every command and its Python call, on a small project and a large one.

    PYTHONPATH=tests:tests/integration python benchmarks/every_command.py [--sizes 100 50000]

The posts are made up and the models are tiny, so the times are labeler's own work. `commands.py`
times the default models, and `live_loop.py` has `up` and `serve`.
"""

import argparse
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from annotator import LOGIN
from scale import LABELLED_SHARE, made_up_posts
from studios import migrated_folder, running_studio
from support import write_jsonl
from tiny import as_variables, build_tiny_models, settings_for

from labeler import Project
from labeler.core.scheme import Scheme


def steps(files, url, first_id):
    """Each command's words, and the same as a call on a project. `files` is that side's own."""
    posts, few, contexts = (files.parent / f"{x}.jsonl" for x in ("posts", "few", "contexts"))
    yield ["init"], lambda x: x.init()
    yield ["download"], lambda x: x.download()
    yield ["import", posts], lambda x: x.import_files(posts)
    yield ["imports"], lambda x: x.imports()
    yield ["problems"], lambda x: x.problems()
    yield ["sample", "--per-combo"], lambda x: x.sample_per_combo()
    yield ["retrain"], lambda x: x.retrain()
    yield ["models", "use", 1], lambda x: x.use_model(1)
    yield ["retrain", "--quick"], lambda x: x.retrain(quick=True)
    yield ["models"], lambda x: x.models()
    yield ["models", "export", files / "model"], lambda x: x.export_model(files / "model")
    yield ["predict", posts], lambda x: sum(1 for _ in x.predict(posts))
    yield ["evaluate", posts], lambda x: x.evaluate(posts)
    yield ["sample", "--size", 20], lambda x: x.next_posts(20)
    yield ["status"], lambda x: x.status()
    yield ["pictures"], lambda x: x.prepare_pictures()
    yield ["context", "--limit", 4], lambda x: x.generate_contexts(limit=4)
    yield ["context", "templates"], lambda x: x.context_templates()
    yield ["context", "draft", "golf", "golf"], lambda x: x.draft_template("golf", "golf")
    yield ["context", "import", contexts], lambda x: x.import_contexts(contexts)
    yield ["context", "export"], lambda x: x.export_contexts(files / "contexts.jsonl")
    yield ["annotators"], lambda x: x.annotators()
    yield ["review", "--dry-run"], lambda x: x.review(dry_run=True)
    yield ["insights"], lambda x: x.insights()
    yield ["insights", "--collect", 5], lambda x: x.collect_blind(5)
    yield ["report"], lambda x: x.report(files / "report.html")
    for name in ("all.jsonl", "all.csv", "all.xlsx", "all.parquet"):
        out = files / name
        yield ["export", "--all", "-o", out], lambda x, out=out: x.export(out, unlabelled=True)
    yield ["connect", "--url", url], lambda x: x.connect(url)
    yield ["sync"], lambda x: x.sync()
    yield (
        ["simulate", few, "--fast", "--seeds", 1, "--budget", 25],
        lambda x: x.simulate(few, fast=True, seeds=1, budget=25),
    )
    yield ["scheme"], lambda x: x.scheme
    yield ["scheme", "add", "MIXED"], lambda x: x.add_to_scheme("MIXED")
    yield ["scheme", "remove", "MIXED"], lambda x: x.remove_from_scheme("MIXED")
    yield ["scheme", "set", "--language", "en"], lambda x: x.set_scheme(language="en")
    yield ["scheme", "rename", "POS", "GOOD"], lambda x: x.rename_in_scheme("POS", "GOOD")
    yield ["scheme", "merge", "NEU", "NEG"], lambda x: x.merge_in_scheme("NEU", "NEG")
    yield ["remove", first_id, "--yes"], lambda x: x.remove(first_id)
    yield ["imports", "undo", 1, "--force"], lambda x: x.undo_import(1, force=True)


def run_command(folder, words):
    command = [sys.executable, "-m", "labeler", "--project", folder, *map(str, words)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def run(folder, size, url, side):
    files = folder / side
    with Project(files / "project") as project:
        files.mkdir(parents=True)
        share = max(LABELLED_SHARE, 60 / size)
        posts = [*made_up_posts(size, Scheme(), share)]
        write_jsonl(folder / "posts.jsonl", posts)
        write_jsonl(folder / "few.jsonl", [x for x in posts if "aspects" in x][:1000])
        write_jsonl(folder / "contexts.jsonl", ({"id": x["id"], "context": "Golf."} for x in posts))
        for words, call in steps(files, url, posts[0]["id"]):
            started = time.perf_counter()
            if side == "python":
                call(project)
            else:
                run_command(project.folder, words)
            name = " ".join(x.name if isinstance(x, Path) else str(x) for x in words if x != url)
            print(
                f"{size:>7,} {side:<6} {time.perf_counter() - started:7.2f} s  {name}", flush=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 50_000])
    parser.add_argument("--sides", nargs="+", choices=["cli", "python"], default=["cli", "python"])
    options = parser.parse_args()
    logging.getLogger("labeler").setLevel(logging.ERROR)
    os.environ["LABEL_STUDIO_API_KEY"] = LOGIN.token
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "models").mkdir()
        os.environ |= as_variables(settings_for(build_tiny_models(folder / "models"), epochs=2))
        with running_studio(shutil.copytree(migrated_folder(), folder / "studio")) as studio:
            for size in options.sizes:
                for side in options.sides:
                    run(folder / str(size), size, studio.url, side)


if __name__ == "__main__":
    main()
