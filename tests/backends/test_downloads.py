"""The first run says what it will download."""

import logging

import pytest
from huggingface_hub import constants

from labeler.backends import hub
from labeler.settings import Settings
from labeler.templates import download_sizes


@pytest.fixture
def announce(tmp_path, monkeypatch, caplog):
    """With an empty cache in `tmp_path`. It returns what was said."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "_announced", set())
    monkeypatch.setattr(hub.logger, "handlers", [caplog.handler])
    monkeypatch.setattr(hub.logger, "propagate", False)
    caplog.set_level(logging.INFO, hub.logger.name)

    def said(names):
        caplog.clear()
        hub.announce_downloads(names)
        return caplog.text

    return said


def test_the_loops_models_are_named_once_with_their_total(announce):
    names = hub.models_of_loop(Settings(), has_pictures=False)
    said = announce(names)
    assert "google/flan-t5-large (3.1 GB)" in said
    assert "That is 5.1 GB" in said
    assert "resnet" not in said
    assert announce(names) == ""


def test_folders_and_cached_models_are_not_named(announce, tmp_path):
    cached = tmp_path / "models--team--model"
    for file, content in (("refs/main", "abc"), ("snapshots/abc/model.safetensors", "")):
        (cached / file).parent.mkdir(parents=True)
        (cached / file).write_text(content)
    said = announce([str(cached), "team/model", "team/other"])
    assert said.endswith("when needed: team/other (size unknown).\n")


@pytest.mark.parametrize("task", ["jmasa", "mate", "masc", "sentence"])
def test_every_default_model_has_a_size(task):
    assert {*hub.models_of_loop(Settings(task=task), has_pictures=True)} <= download_sizes().keys()
