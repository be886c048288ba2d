"""Which pictures are captioned, and when."""

from pathlib import Path

import pytest
from PIL import Image
from support import pool, record, write_jsonl

from labeler.backends.vlm import VisionLanguageModel
from labeler.loop.picture_job import PictureJob
from labeler.models.features import FeatureSource
from labeler.workspace import Workspace

COLOURS = ["red", "blue", "green", "yellow"]


@pytest.fixture
def captioned(tiny_models, monkeypatch):
    """The pictures that the model was shown. It has no words, so each caption gets their name."""
    names, write = [], VisionLanguageModel.write

    def write_with_names(model, requests, max_tokens):
        names.extend(new := [Path(path).stem for _, path in requests])
        return [f"{x} {y}" for x, y in zip(new, write(model, requests, max_tokens), strict=True)]

    monkeypatch.setenv("LABELER_MODEL__CAPTIONER", tiny_models.vlm)
    monkeypatch.setattr(VisionLanguageModel, "write", write_with_names)
    return names


@pytest.mark.usefixtures("brief_training")
def test_captions_are_made_once_and_for_the_needed_posts_first(
    cli, trained, captioned, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELER_QUEUE__HEAD", "1")
    for colour in COLOURS:
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    (tmp_path / "broken.png").write_text("not a picture")
    rows = [x | {"image": f"{y}.png"} for x, y in zip(pool(3), COLOURS[1:], strict=True)]
    rows += [
        record("we love [Oslo+] day", image="red.png"),
        record("we hate [Oslo-] day", image="red.png", caption="given"),
        record("off to [Oslo=] day", image="broken.png"),
    ]
    trained.import_files(write_jsonl(tmp_path / "a.jsonl", rows), split="train")
    trained.next_posts(1)

    workspace = Workspace(trained.folder)
    source = FeatureSource(workspace)
    background = PictureJob(workspace)
    assert [background.step() for _ in range(2)] == [True, False]
    assert captioned == ["red"]  # the labelled posts' picture
    assert cli("pictures", "--json").json == {"posts": 4, "captioned": 1}
    assert trained.status().unscored == 1  # to be read again, with its caption
    assert cli("pictures", "--all", "--json").json == {"posts": 6, "captioned": 2}

    *captions, of_broken = (x.post.caption for x in source.inputs(trained.posts()[-6:], None))
    assert [each.split()[0] for each in captions] == [*COLOURS[1:], "red", "given"]
    assert not of_broken
    trained.retrain()
    assert '"reads_captions": true' in (trained.folder / "models/gmp-2/gmp.json").read_text()
    assert sorted(captioned) == sorted(COLOURS)
