"""The models' batches on a local Ray cluster with two workers."""

import json
import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from PIL import Image
from rig import free_port
from support import pool, wait_for, write_jsonl

from labeler import Project

pytestmark = pytest.mark.integration

PICTURES_AND_CONTEXTS = """
import sys, labeler
with labeler.Project(sys.argv[1]) as project:
    assert project.settings.cluster
    project.prepare_pictures(everything=True)
    project.generate_contexts()
"""


@pytest.fixture(scope="module")
def cluster():
    # A short path, since Ray's sockets go in it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the cloud providers' metadata addresses where it is running,
        # even with usage statistics off.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        on_loopback = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        environment = (
            os.environ | on_loopback | {"HOME": home, "RAY_AUTH_TOKEN": secrets.token_hex()}
        )
        port, log = free_port(), Path(home) / "log"
        options = f"--port={port} --num-cpus=2 --num-gpus=0 --temp-dir={home}"
        options += " --node-ip-address=127.0.0.1 --disable-usage-stats --include-dashboard=false"
        options += " --object-store-memory=100000000"
        with log.open("w") as output:
            command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block"]
            head = psutil.Popen(
                [*command, *options.split()],
                env=environment | {"PYTHONUNBUFFERED": "1"},
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        head.address, head.environment = f"127.0.0.1:{port}", environment
        try:
            wait_for(lambda: "--block" in log.read_text() or head.poll() is not None, 120)
            assert head.poll() is None, log.read_text()
            yield head
        finally:
            started = [head, *head.children(recursive=True)] if head.poll() is None else []
            for each in started[:1]:
                each.terminate()
            for left in psutil.wait_procs(started, 15)[1]:
                left.kill()


def environment_for(cluster):
    return cluster.environment | {k: v for k, v in os.environ.items() if k.startswith("LABELER")}


def labeler(project, cluster, *arguments):
    command = [sys.executable, "-m", "labeler", "--project", project.folder]
    return subprocess.Popen(
        [*command, "--cluster", cluster.address, *arguments],
        env=environment_for(cluster),
        stdout=subprocess.PIPE,
        text=True,
    )


def busy_workers(cluster):
    children = (x.as_dict(["cmdline", "pid"]) for x in cluster.children(recursive=True))
    return [x["pid"] for x in children if "_run_on_worker" in "".join(x["cmdline"] or ())]


def test_the_same_predictions_though_a_worker_is_killed(cli, trained, cluster, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", pool(1500))
    process = labeler(trained, cluster, "predict", file)
    first, _ = wait_for(lambda: len(found := busy_workers(cluster)) == 2 and found, 120)
    psutil.Process(first).kill()
    theirs = [json.loads(line) for line in process.communicate(timeout=300)[0].splitlines()]
    ours = [json.loads(line) for line in cli("predict", file).out.splitlines()]
    assert (process.returncode, len(theirs)) == (0, 1500)
    assert theirs == ours


def test_features_captions_and_contexts(trained, cluster, tiny_models, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_MODEL__CAPTIONER", tiny_models.vlm)
    monkeypatch.setenv("LABELER_CONTEXT__ALPHA", "1")
    rows = [row | {"image": f"{n}.png"} for n, row in enumerate(pool(20))]
    for n in range(len(rows)):
        Image.new("RGB", (40, 40), (12 * n, 0, 0)).save(tmp_path / f"{n}.png")
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    trained.close()
    local = shutil.copytree(trained.folder, tmp_path / "local")
    environment = environment_for(cluster) | {"LABELER_CLUSTER": cluster.address}
    # One process, since each would start its own workers.
    command = [sys.executable, "-c", PICTURES_AND_CONTEXTS, trained.folder]
    subprocess.run(command, env=environment, check=True, timeout=300)
    with Project(local) as project:
        project.prepare_pictures(everything=True)
        project.generate_contexts()

    def made(folder, query):
        with closing(sqlite3.connect(folder / "labeler.db")) as database:
            return sorted(database.execute(query, {"encoder": tiny_models.image_encoder}))

    # Not the teachers' readings: this process has fewer to make, if other tests ran before.
    pictures = "SELECT digest, features FROM features WHERE encoder = :encoder"
    for query in (pictures, "SELECT * FROM captions", "SELECT post_id, text FROM contexts"):
        assert made(trained.folder, query) == made(local, query) != []
