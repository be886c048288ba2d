"""Adopting a project that the team made, on the stand-in for Label Studio."""

import json

import pytest
from fake_studio import connect_fake, marking

from labeler import Aspect, LabelerError, Project, Sentiment
from labeler.core.tasks import Task, TaskKind
from labeler.studio.layout import read_layout

LABELS = '<Label value="Positive"/><Label value="Neutral"/><Label value="Negative"/>'
CHOICES = LABELS.replace("Label", "Choice")


def config(value="$text", more=""):
    labels = f'<Labels name="aspect" toName="text">{LABELS}</Labels>'
    return f'<View>{more}<Text name="text" value="{value}"/>{labels}</View>'


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")


def exported(project, path):
    project.export(path, unlabelled=True)
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_adoption_gives_the_posts_that_importing_the_export_gives(project, monkeypatch, tmp_path):
    tasks = [
        {"review_id": "r-1", "text": "Go there", "city": "Bonn"},
        {"review_id": "r-2", "text": "Go there", "city": "Graz", "split": "train"},
        {"text": "So so", "city": "Bonn", "sentiment": "a column, and no label"},
        {"text": "So so", "city": "Graz"},
        {"text": "No no"},
        {"text": "No no"},
        {"text": "Ha \ud83d", "stars": 4},
        {"text": 2024},
    ]
    studio = connect_fake(project, monkeypatch, config(), tasks)
    ann = studio.annotator("ann@example.com")
    for task_id, label in enumerate(["Positive", "Negative"] * 4, 1):
        ann.submit(task_id, marking(label))
    assert [project.sync().revisions for _ in range(2)] == [8, 0]
    adopted = exported(project, tmp_path / "adopted.jsonl")
    assert [x["aspects"][0]["sentiment"] for x in adopted] == ["POS", "NEG"] * 4
    assert [(x["id"], x["city"]) for x in adopted[:2]] == [("r-1", "Bonn"), ("r-2", "Graz")]

    export = [
        {"data": x.data, "annotations": [{"result": y.result} for y in x.annotations]}
        for x in studio.all_tasks()
    ]
    (tmp_path / "export.json").write_text(json.dumps(export))
    with Project(tmp_path / "other") as other:
        other.import_files(tmp_path / "export.json")
        assert exported(other, tmp_path / "imported.jsonl") == adopted
        other.connect(studio.url, project_id=studio.project_id)
        assert exported(other, tmp_path / "both.jsonl") == adopted


def test_a_repeat_that_comes_later_is_a_post_too(project, monkeypatch):
    studio = connect_fake(project, monkeypatch, config(), [{"text": "No no"}])
    studio.import_tasks(studio.project_id, [{"text": "No no"}])
    for _ in range(2):
        project.sync()
        assert (len(project.posts()), len(studio.all_tasks())) == (2, 2)


def test_a_task_that_is_deleted_and_imported_again_is_the_same_post(project, monkeypatch):
    studio = connect_fake(project, monkeypatch, config(), [{"text": "One"}, {"text": "Two"}])
    studio.delete_task(1)
    studio.import_tasks(studio.project_id, [{"text": "One"}])
    project.sync()
    assert ([x.text for x in project.posts()], len(studio.all_tasks())) == (["One", "Two"], 2)


def test_an_id_that_two_texts_have_is_kept_as_a_column(project, monkeypatch):
    connect_fake(project, monkeypatch, config(), [{"id": 7, "text": x} for x in ("One", "Two")])
    first, second = project.posts()
    assert (first.id, second.text, second.extra) == ("7", "Two", {"original_id": "7"})


def test_a_text_inside_an_object_is_read_and_written_there(project, monkeypatch, tmp_path):
    theirs = config("$tweet.text", '<Text name="by" value="$tweet.user.name"/>')
    tweet = {"text": "Al was here", "user": {"name": "al"}}
    studio = connect_fake(project, monkeypatch, theirs, [{"tweet": tweet}])
    studio.annotator().submit(1, marking("Positive"))
    (tmp_path / "more.txt").write_text("Bo was there\n")
    project.import_files(tmp_path / "more.txt")
    project.sync()
    assert project.posts()[0].aspects == (Aspect(0, 2, Sentiment.POS),)
    assert studio.all_tasks()[1].data["tweet"] == {"text": "Bo was there", "user": {"name": ""}}


def test_a_choice_on_each_span_is_its_sentiment(project, monkeypatch):
    theirs = f"""<View><Text name="text" value="$text"/><Labels name="aspect" toName="text">
        <Label value="Opinion"/><Label value="Aspect"/></Labels>
        <Choices name="feeling" toName="text" perRegion="true">{CHOICES}</Choices></View>"""
    assert read_layout(theirs, Task.JMASA, {}).form.labels[None].value == "Aspect"
    studio = connect_fake(project, monkeypatch, theirs, [{"text": "Al was rude"}])
    value = {"start": 0, "end": 2, "choices": ["Negative"]}
    choice = {"from_name": "feeling", "to_name": "text", "type": "choices", "value": value}
    result = [x | {"id": "a"} for x in (*marking("Aspect"), choice)] + marking("Opinion", 7, 11)
    studio.annotator().submit(1, result)
    project.sync()
    assert project.posts()[0].aspects == (Aspect(0, 2, Sentiment.NEG),)


@pytest.mark.parametrize(
    ("task", "tags", "key"),
    [
        ("jmasa", f'<Labels name="a" toName="body">{LABELS}</Labels>', "review"),
        ("jmasa", f'<Labels name="a" toName="body, title">{LABELS}</Labels>', "review"),
        ("sentence", f'<Choices name="a" toName="body">{CHOICES}</Choices>', "review"),
        (
            "sentence",
            f'<Choices name="a" toName="photo">{CHOICES}</Choices>'
            '<Labels name="b" toName="body"><Label value="Name"/></Labels>',
            "review",
        ),
        (
            "sentence",
            f'<Text name="z" value="$text"/><Choices name="a" toName="photo">{CHOICES}</Choices>',
            "text",
        ),
    ],
)
def test_of_several_texts_the_one_that_the_labels_point_at_is_the_post(task, tags, key):
    shown = """<Text name="title" value="$title"/><Text name="body" value="$review"/>
        <Image name="photo" value="$photo"/>"""
    assert read_layout(f"<View>{shown}{tags}</View>", Task(TaskKind(task)), {}).text_key == key


@pytest.mark.parametrize("value", ["$tweets[0].text", "By $author: $text", "Fixed words"])
def test_a_text_that_is_not_one_key_is_refused(value):
    with pytest.raises(LabelerError, match="Text tag that shows one key"):
        read_layout(config(value), Task.JMASA, {})
