"""The default teachers and captioner."""

import pytest
from PIL import Image
from support import pool, post, record, write_jsonl

from labeler import Project
from labeler.backends.vlm import VisionLanguageModel
from labeler.loop.picture_job import PictureJob
from labeler.models.features import FeatureSource
from labeler.settings import ContextSettings
from labeler.workspace import Workspace

pytestmark = pytest.mark.integration

COLOURS = ["red", "blue", "green", "yellow"]


def test_the_untaught_teachers_get_plain_cases_right(tmp_path):
    posts = [
        post("I absolutely love [Paris+], what a wonderful city!"),
        post("[Ryanair-] is the worst airline ever. I hate them."),
    ]
    with Project(tmp_path) as project:
        project.init()
        assert [found.likeliest for _, found in project.predict(posts)] == [
            x.aspects for x in posts
        ]


def test_things_are_found_in_reviews_and_labels_overrule_the_setting(tmp_path):
    review = post("The [pizza-] was cold but the [staff+] were lovely")
    with Project(tmp_path / "auto") as project:
        project.init()
        assert [found.likeliest for _, found in project.predict([review])] == [review.aspects]
    labels = [
        "Great [sound+], but the [cable-] is too short and the [manual-] is useless.",
        "The [bed+] was soft, the [shower-] leaked and the [breakfast+] was superb.",
        "I like the [colour+] and the [fit+], not the [zip-].",
    ]
    with Project(tmp_path / "names") as project:
        project.init(aspects="names")
        assert [found.spans for _, found in project.predict([review])] == [()]
        project.import_files(write_jsonl(tmp_path / "a.jsonl", map(record, labels)), split="train")
        assert [found.likeliest for _, found in project.predict([review])] == [review.aspects]


def test_the_vlm_classifies_plain_cases(tmp_path):
    rows = [
        {"text": "I love this wonderful day, I am so happy!", "sentiment": "POS"},
        {"text": "This is terrible. I hate it, and I am crying.", "sentiment": "NEG"},
    ]
    with Project(tmp_path) as project:
        project.init(task="sentence")
        file = write_jsonl(tmp_path / "a.jsonl", rows)
        assert project.evaluate(file, vlm=True).scores.accuracy == 100
        assert project.evaluate(file).scores.accuracy == 100


@pytest.mark.usefixtures("brief_training")
def test_captions_are_made_once_and_for_the_needed_posts_first(cli, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_MODEL__CAPTIONER", ContextSettings().generator)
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
    seen, write = [], VisionLanguageModel.write
    monkeypatch.setattr(VisionLanguageModel, "write", lambda *x: seen.extend(x[1]) or write(*x))

    workspace = Workspace(trained.folder)
    source = FeatureSource(workspace)
    background = PictureJob(workspace)
    assert [background.step() for _ in range(2)] == [True, False]
    assert len(seen) == 1  # the labelled posts' picture
    assert cli("pictures", "--json").json == {"posts": 4, "captioned": 1}
    assert trained.status().unscored == 1  # to be read again, with its caption
    assert cli("pictures", "--all", "--json").json == {"posts": 6, "captioned": 2}

    captions = [item.post.caption for item in source.inputs(trained.posts()[-6:], None)]
    assert all(x in y for x, y in zip([*COLOURS[1:], "red", "given"], captions, strict=False))
    assert not captions[-1]
    trained.retrain()
    assert '"reads_captions": true' in (trained.folder / "models/gmp-2/gmp.json").read_text()
    assert len(seen) == len(COLOURS)
