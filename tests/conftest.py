import json
import os
import shutil

import pytest
from hypothesis import settings as hypothesis_settings
from mock_endpoint import mock_endpoint
from support import LABELLED, write_jsonl
from tiny import as_variables, build_tiny_models, settings_for

from labeler import Project
from labeler.backends import hub
from labeler.cli import main
from labeler.processes import collect_garbage_seldom

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis_settings.load_profile("seeded")
collect_garbage_seldom()


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("LABELER_", "LABEL_STUDIO_")):
                patch.delenv(name)
        # As backends/hub.py does, for `transformers serve` and others that ask the hub themselves.
        patch.setenv("HF_HUB_ETAG_TIMEOUT", str(hub.constants.HF_HUB_ETAG_TIMEOUT))
        yield


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    return build_tiny_models(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_settings(tiny_models):
    return settings_for(tiny_models)


@pytest.fixture
def tiny_variables(tiny_settings, monkeypatch):
    """The same settings, for a project that `init` makes."""
    for name, value in as_variables(tiny_settings).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def brief_training(monkeypatch):
    """For a test that does not ask what GMP has learnt."""
    monkeypatch.setenv("LABELER_TRAINING__MAX_STEPS", "3")


@pytest.fixture(autouse=True)
def no_pretrained_models(request, monkeypatch, tmp_path_factory):
    """One that slips into a quick test costs minutes."""
    if not request.node.get_closest_marker("integration"):
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path_factory.getbasetemp()))
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def project(tmp_path, tiny_settings):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "labeler.toml").write_text(tiny_settings)
    with Project(tmp_path / "project") as opened:
        yield opened


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory, tiny_settings):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "labeler.toml").write_text(tiny_settings)
    with Project(folder) as opened:
        opened.import_files(write_jsonl(folder / "labelled.jsonl", LABELLED), split="train")
        opened.retrain()
    return folder


@pytest.fixture
def trained(project, trained_folder):
    """A project that holds LABELLED and a tiny GMP trained on it."""
    shutil.copytree(trained_folder, project.folder, dirs_exist_ok=True)
    return project


@pytest.fixture
def cli(project, capsys):
    """Run a command in the project. The result has `code`, `out`, `err` and `json`."""

    class Result:
        def __init__(self, code):
            self.out, self.err = capsys.readouterr()
            self.code = 1 if isinstance(code, str) else code
            self.err += code if isinstance(code, str) else ""

        @property
        def json(self):
            assert self.code == 0, self.err
            return json.loads(self.out)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main(["--project", str(project.folder), *map(str, arguments)])
        return Result(stopped.value.code)

    return run


@pytest.fixture
def endpoint(monkeypatch):
    """Contexts come from a mock, and every post with an aspect is hard."""
    with mock_endpoint() as mock:
        monkeypatch.setenv("LABELER_CONTEXT__URL", mock.url)
        monkeypatch.setenv("LABELER_CONTEXT__GENERATOR", "remote-model")
        monkeypatch.setenv("LABELER_CONTEXT__ALPHA", "1")
        yield mock
