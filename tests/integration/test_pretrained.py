"""The default teachers and captioner."""

from unittest.mock import patch

import pytest
from PIL import Image
from support import post, record, write_jsonl

from labeler import Project
from labeler.backends.teachers import readers
from labeler.backends.vlm import VisionLanguageModel
from labeler.settings import ContextSettings

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module", autouse=True)
def one_t5():
    """Each project would load it and turn it into int8 again."""
    loaded, load = {}, readers.T5Reader

    def load_once(*arguments):
        if (key := repr(arguments)) not in loaded:
            loaded[key] = load(*arguments)
        return loaded[key]

    with patch.object(readers, "T5Reader", load_once):
        yield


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


def test_each_picture_gets_its_own_caption(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    captioner = VisionLanguageModel(ContextSettings().generator, "model.captioner", "cpu")
    red, blue = captioner.caption([str(tmp_path / "red.png"), str(tmp_path / "blue.png")])
    assert ("red" in red, "blue" in blue) == (True, True)
