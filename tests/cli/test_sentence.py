"""Sentence-level projects, from import to export."""

import json

import pytest
from PIL import Image
from support import LABELLED, SENTENCES, pool, write_jsonl
from transformers import SiglipConfig, SiglipImageProcessorPil, SiglipModel

from labeler import LabelerError, Post, Project, Role, Sentiment
from labeler.backends.vision import ImageEncoder
from labeler.core.tasks import Task
from labeler.studio.layout import read_layout
from labeler.studio.payloads import annotated_aspects
from labeler.templates import labelling_config

MSED = """Title,Caption,Sentiment,Emotion,Desire,Inference Sequence
A walk,"Two friends, smiling",positive,happiness,none,S-E-D
Rain,A wet street,neutral,neutral,none,S-E-D
"""


@pytest.fixture(autouse=True)
def sentence(monkeypatch):
    monkeypatch.setenv("LABELER_TASK", "sentence")


def text_and_label(row):
    return row["text"], row["sentiment"]


def test_from_import_to_export(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", SENTENCES)
    cli("import", file, write_jsonl(tmp_path / "pool.jsonl", pool(10)), "--split", "train")
    assert cli("status", "--json").json["combinations"] == {"NEG": 6, "NEU": 6, "POS": 6}
    assert cli("sample", "--per-combo", "7", "--json").json["train"]["short"] == {
        "POS": 1,
        "NEU": 1,
        "NEG": 1,
    }
    asked = [{"text": " we hate Oslo\n"}, {"text": "we love Oslo " * 300}, {"text": "😍"}]
    for model in ("teachers", "gmp-1"):
        lines = cli("predict", write_jsonl(tmp_path / "b.jsonl", asked)).out.splitlines()
        found = [json.loads(line) for line in lines]
        assert [(x["model"], "aspects" in x) for x in found] == [(model, False)] * 3
        assert [sum(x["probabilities"].values()) for x in found] == pytest.approx([1] * 3)
        assert all(x["delta"] is not None for x in cli("sample", "--size", "5", "--json").json)
        cli("retrain")
    assert found[0]["sentiment"] == "NEG"
    assert cli("retrain", "--quick").code == 0
    result = cli("evaluate", file, "--json").json
    assert (result["f1"], result["macro_f1"], result["accuracy"]) == (100, 100, 100)
    assert cli("evaluate", file, "--vlm", "--json").json["posts"] == len(SENTENCES)
    rows = [json.loads(line) for line in cli("export", "--all").out.splitlines()]
    unlabelled = [x | {"sentiment": None} for x in pool(10)]
    assert sorted(map(text_and_label, rows)) == sorted(map(text_and_label, SENTENCES + unlabelled))
    assert "never labels" in cli("import", write_jsonl(tmp_path / "c.jsonl", found)).err


def test_contexts_are_fused(cli, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    monkeypatch.setenv("LABELER_CONTEXT__SCORER", "model")
    cli("import", write_jsonl(tmp_path / "a.jsonl", SENTENCES), "--split", "train")
    cli("retrain")
    dev = [{"id": n, "text": f"we {n}", "sentiment": ["POS", "NEG"][n % 2]} for n in range(40)]
    cli("import", write_jsonl(tmp_path / "dev.jsonl", dev), "--split", "dev")
    hints = [{"id": n, "context": ["love ", "hate "][n % 2] * 4} for n in range(40)]
    cli("context", "import", write_jsonl(tmp_path / "hints.jsonl", hints))
    assert (cli("context", "--json").json["generated"], endpoint.requests) == (0, [])
    result = cli("evaluate", "--contexts", "--json").json
    assert result["f1"] > result["raw_scores"]["f1"]


def test_a_picture_decides_where_the_text_cannot(project, tmp_path):
    def rows(numbers):
        for n in numbers:
            Image.new("RGB", (40, 40), [(255, n, 0), (0, n, 255)][n % 2]).save(
                tmp_path / f"{n}.png"
            )
            yield {"text": "good night", "image": f"{n}.png", "sentiment": ["POS", "NEG"][n % 2]}

    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows(range(12))), split="train")
    unlabelled = (row | {"text": f"good night {n}"} for n, row in enumerate(rows(range(12, 30))))
    project.import_files(
        write_jsonl(tmp_path / "b.jsonl", unlabelled), split="train", unlabelled=True
    )
    project.retrain()
    assert (
        project.evaluate(write_jsonl(tmp_path / "c.jsonl", rows(range(30, 40)))).scores.accuracy
        == 100
    )
    [(_, without)] = project.predict([Post("", "good night")])
    assert without.delta < 0.9


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.json", "out.xlsx"])
def test_labels_survive_every_format(project, tmp_path, name):
    rows = [{"text": "=we love it", "sentiment": "Positive"}, {"text": "off", "sentiment": ""}]
    project.import_files(write_jsonl(tmp_path / "a.jsonl", rows))
    project.export(tmp_path / name, unlabelled=True)
    with Project(tmp_path / "other") as other:
        other.import_files(tmp_path / name)
        assert other.posts() == project.posts()
        assert [post.sentiment for post in other.posts()] == [Sentiment.POS, None]


def test_a_label_that_we_lack_and_aspects_are_reported(cli, tmp_path):
    file = write_jsonl(tmp_path / "a.jsonl", [{"text": "a", "sentiment": "mixed"}])
    assert "'mixed' is not POS" in cli("import", file).err
    assert "it labels aspects" in cli("import", write_jsonl(tmp_path / "b.jsonl", LABELLED)).err
    assert cli("status", "--json").json["labelled"] == 0


def test_aspect_labels_are_not_taken_for_the_posts(trained):
    before = (trained.folder / "labeler.db").read_bytes()
    with pytest.raises(LabelerError, match="they are about aspects"):
        trained.retrain()
    assert (trained.folder / "labeler.db").read_bytes() == before


def test_msed_is_imported_as_it_is(project, tmp_path):
    for split in ("train", "test"):
        (tmp_path / "MSED" / split / "images").mkdir(parents=True)
        (tmp_path / "MSED" / split / f"{split}.csv").write_text(MSED.replace("\nRain", "\n\nRain"))
        Image.new("RGB", (8, 8)).save(tmp_path / "MSED" / split / "images" / "2.jpg")
    report = project.import_files(tmp_path / "MSED")
    assert (report.added_by_role, report.missing_pictures) == ({"train": 2, "test": 2}, 2)
    assert project.import_files(tmp_path / "MSED" / "test" / "test.csv").added == 0
    [post] = project.posts(["test-2"])
    assert (post.text, post.caption, post.role) == ("A wet street", None, Role.TEST)
    assert (post.sentiment, post.picture_path[-17:]) == (Sentiment.NEU, "test/images/2.jpg")


def test_an_encoder_with_a_text_tower_gives_its_pictures_features(tmp_path):
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    small["num_attention_heads"] = 2
    config = SiglipConfig(text_config=small, vision_config=small | {"image_size": 32})
    SiglipModel(config).save_pretrained(tmp_path)
    SiglipImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    Image.new("RGB", (50, 40)).save(tmp_path / "a.png")
    missing, row = ImageEncoder(str(tmp_path), "cpu").encode(
        [tmp_path / "gone", tmp_path / "a.png"]
    )
    assert (missing, row.shape) == (None, (16,))


def test_choices_become_labels():
    theirs = """<View><Image name="i" value="$photo"/><Text name="t" value="$post"/>
    <Choices name="mood" toName="i"><Choice value="Positive"/><Choice value="Neutral"/>
    <Choice value="Negative"/><Choice value="Mixed"/></Choices></View>"""
    post = Post("", " Hello ")

    def label(config, *choices):
        layout = read_layout(config, Task.SENTENCE, {})
        result = [{"from_name": layout.labels_tag, "value": {"choices": choices}}]
        return annotated_aspects(layout, post, result)

    assert label(theirs, "Negative") == post.with_sentiment(Sentiment.NEG).aspects
    assert label(labelling_config(Task.SENTENCE), "Unusable") is None
    for choices in ([], ["Mixed"], ["Positive", "Negative"]):
        with pytest.raises(ValueError, match=r"no sentiment|is not POS"):
            label(theirs, *choices)
