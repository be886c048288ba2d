"""Getting pretrained models, and loading them whole."""

import logging
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import constants
from PIL import Image

from labeler import LabelerError
from labeler.backends import hub, runtime
from labeler.backends.vision import ImageEncoder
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
@pytest.mark.parametrize("language", ["en", "th"])
def test_every_default_model_has_a_size(task, language):
    settings = Settings(task=task, scheme={"language": language, "categories": ["food"]})
    names = {*hub.models_of_loop(settings, has_pictures=True)}
    assert settings.teachers.categories in names <= download_sizes().keys()


OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def cache(tmp_path, monkeypatch, tiny_models):
    """Offline, with two revisions of team/eyes. The older has the tag v1, and a licence."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--team--eyes"
    (repository / "refs").mkdir(parents=True)
    for name, commit in (("v1", OLD), ("main", NEW)):
        shutil.copytree(tiny_models.image_encoder, repository / "snapshots" / commit)
        (repository / "refs" / name).write_text(commit)
    (repository / "snapshots" / OLD / "README.md").write_text("---\nlicense: apache-2.0\n---\n")
    return repository / "snapshots"


def test_a_model_whose_download_was_interrupted_is_announced_again(announce, tmp_path):
    cached = tmp_path / "models--team--large"
    index = '{"weight_map": {"a": "model-1.safetensors"}}'
    for file, content in (
        ("refs/main", "abc"),
        ("snapshots/abc/model.safetensors.index.json", index),
    ):
        (cached / file).parent.mkdir(parents=True)
        (cached / file).write_text(content)
    assert "team/large" in announce(["team/large"])


def test_a_name_may_have_a_revision(cache):
    names = ["team/eyes", "team/eyes@v1", f"team/eyes@{OLD}"]
    assert [hub.model_folder(name).name for name in names] == [NEW, OLD, OLD]
    origin = {"name": "team/eyes", "revision": OLD, "licence": "apache-2.0"}
    assert hub.origin_of("team/eyes@v1") == origin
    ImageEncoder("team/eyes@v1", "cpu")
    with pytest.raises(
        LabelerError, match=r"eyes@v2: it is not downloaded\. Run `labeler download`"
    ):
        ImageEncoder("team/eyes@v2", "cpu")


def test_weights_in_another_format_are_refused_before_transformers_sees_them(cache, monkeypatch):
    (cache / NEW / "model.safetensors").rename(cache / NEW / "pytorch_model.bin")
    monkeypatch.delattr(transformers.modeling_utils, "auto_conversion")
    with pytest.raises(LabelerError, match="no safetensors weights"):
        ImageEncoder("team/eyes", "cpu")


def test_download_fetches_what_the_settings_name(cli, cache, monkeypatch, tiny_models):
    monkeypatch.setenv("LABELER_MODEL__IMAGE_ENCODER", "team/eyes@v1")
    folders = cli("download", "--json").json
    assert Path(folders.pop("team/eyes@v1")) == cache / OLD
    assert {*folders} == {*vars(tiny_models).values()} - {tiny_models.image_encoder}
    assert cli("download", "--text-only", "--json").json == folders


@pytest.fixture
def vit(tmp_path):
    """Like the published classifiers, it has no pooler."""
    small = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.ViTConfig(num_hidden_layers=1, image_size=32, patch_size=8, **small)
    transformers.ViTForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    return tmp_path


def test_a_vit_without_a_pooler_gives_the_same_features_each_time(vit):
    paths = [str(vit / f"{colour}.png") for colour in ("red", "blue")]
    for path in paths:
        Image.new("RGB", (40, 40), Path(path).stem).save(path)
    (red, blue), (again, _) = (ImageEncoder(str(vit), "cpu").encode(paths) for _ in range(2))
    assert (red == again).all()
    assert (red != blue).any()


def test_a_model_with_weights_missing_is_refused(vit):
    transformers.ViTConfig.from_pretrained(vit, num_hidden_layers=2).save_pretrained(vit)
    with pytest.raises(LabelerError, match=r"lacks 16 of its weights.*model\.image_encoder"):
        ImageEncoder(str(vit), "cpu")


def test_a_library_that_a_model_needs_is_named(vit):
    with (
        pytest.raises(LabelerError, match=r"requires Torchvision\. Install what it needs"),
        runtime.loading(str(vit), ""),
    ):
        raise ImportError("\nThe processor requires Torchvision.\nSee its page.")


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_auto_takes_the_gpu_that_there_is(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert runtime.pick_device("auto").type == chosen
    if not mps:
        with pytest.raises(LabelerError, match="no such GPU"):
            runtime.pick_device("mps")


def test_on_a_gpu_each_model_gets_the_attention_that_it_has():
    kind = runtime.attention_kind(torch.device("cuda"))
    small = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "vocab_size": 9}
    for family, expected in (("deberta-v2", "eager"), ("roberta", "sdpa")):
        config = transformers.AutoConfig.for_model(family, num_hidden_layers=1, **small)
        model = transformers.AutoModel.from_config(config, attn_implementation=kind)
        model.set_attn_implementation(kind)
        assert model.config._attn_implementation == expected
