"""Contexts and the LLM teacher, from a real OpenAI-compatible server."""

import json
import subprocess
import sys

import httpx
import psutil
import pytest
from PIL import Image
from rig import free_port
from support import LABELLED, wait_for, write_jsonl

from labeler.backends.hub import model_files, model_folder
from labeler.settings import ContextSettings
from labeler.store import suggestions
from labeler.studio.launcher import LOOPBACK
from labeler.workspace import Workspace

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def server():
    """It loads whichever model a request names."""
    address = f"http://{LOOPBACK}:{(port := free_port())}"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve"]
    command += ["--dtype", "float32"]  # bfloat16 is very slow where it is emulated
    process = subprocess.Popen([*command, "--host", LOOPBACK, "--port", str(port)])

    def is_up():
        assert process.poll() is None
        try:
            return httpx.get(f"{address}/health", trust_env=False).is_success
        except httpx.HTTPError:
            return False

    try:
        wait_for(is_up, 300)
        yield f"{address}/v1"
    finally:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            each.kill()
        process.wait()


@pytest.fixture
def untiled_model(tmp_path):
    """The default generator, except that it reads a picture once and not in five tiles or more."""
    (folder := tmp_path / "model").mkdir()
    for file in model_files(model_folder(ContextSettings().generator)):
        if file.name == "preprocessor_config.json":
            untiled = json.loads(file.read_text()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(untiled))
        else:
            (folder / file.name).symlink_to(file)
    return str(folder)


def test_it_writes_contexts(cli, trained, server, untiled_model, tmp_path, monkeypatch):
    Image.new("RGB", (64, 64), "red").save(tmp_path / "a.png")
    rows = [{"text": "we love Oslo day", "image": "a.png"}, {"text": "we hate Oslo day"}]
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", rows), split="train")
    (trained.folder / "templates").mkdir()
    (trained.folder / "templates" / "colour.txt").write_text("What colour is the picture?")
    settings = {"URL": server, "GENERATOR": untiled_model, "TEMPLATE": "colour"}
    for key, value in (settings | {"ALPHA": "1", "MAX_TOKENS": "16"}).items():
        monkeypatch.setenv(f"LABELER_CONTEXT__{key}", value)
    assert cli("context", "--json").json["generated"] == 2
    assert "red" in cli("context", "export").out.lower()


def test_a_small_chat_model_teaches(cli, project, server, tmp_path, monkeypatch):
    project.import_files(write_jsonl(tmp_path / "a.jsonl", LABELLED[:3]), split="train")
    monkeypatch.setenv("LABELER_TEACHERS__URL", server)
    monkeypatch.setenv("LABELER_TEACHERS__LLM", "HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setenv("LABELER_TEACHERS__CONCURRENCY", "1")
    text = "we love Madrid"
    assert cli("predict", write_jsonl(tmp_path / "b.jsonl", [{"text": text}])).code == 0
    with Workspace(project.folder).database.read() as connection:
        [[aspect]] = suggestions.advice_for(connection, [text])[text].values()
        usage = suggestions.llm_usage(connection)
    assert (text[slice(*aspect.span)], aspect.sentiment) == ("Madrid", "POS")
    assert usage.input_tokens > usage.output_tokens > usage.calls == 4
