"""The labelling config follows the scheme, or else says how the two differ."""

import shlex

import pytest
from fake_studio import connect_fake, marking
from support import write_jsonl

from labeler import LabelerError, Project
from labeler.core.studio_results import POOL_CONTEXT_KEY, quote_lines

STANCES = """<View><Text name="text" value="$text"/><Labels name="aspect" toName="text">
    <Label value="for"/><Label value="it's $against"/></Labels>
    <Choices name="topic" toName="text" perRegion="true">
    <Choice value="tax"/><Choice value="trade"/></Choices></View>"""


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")


@pytest.fixture
def studio(project, monkeypatch, tmp_path):
    rows = [{"id": x, "text": f"Al went to {x}", "split": "train"} for x in ("Oslo", "Rome")]
    project.import_files(write_jsonl(tmp_path / "posts.jsonl", rows))
    studio = connect_fake(project, monkeypatch)
    project.sync()
    return studio


def config(studio):
    return studio.project(studio.project_id).label_config


def labels(project):
    return sorted(x.aspects[0].sentiment for x in project.posts() if x.aspects)


def test_our_config_follows_the_scheme_and_no_label_is_lost_doubled_or_sent_back(project, studio):
    ann = studio.annotator()
    ann.submit(1, marking("POS"))
    project.sync()
    ann.submit(2, marking("NEU"))  # not yet pulled
    project.rename_in_scheme("POS", "good")
    project.merge_in_scheme("NEU", "NEG")
    project.add_to_scheme("mixed")
    project.add_to_scheme("food", category=True)
    assert [project.sync().revisions for _ in range(2)] == [1, 0]
    assert (labels(project), ann.next_task()) == (["NEG", "good"], None)
    for part in ('value="good" alias="POS"', 'value="mixed"', 'alias="food:mixed"'):
        assert part in config(studio)
    assert studio.calls["set_config"] == 1


def test_a_scheme_can_be_replaced_before_labelling(project, studio):
    project.set_scheme(labels=["for", "against"])
    project.sync()
    studio.annotator().submit(1, marking("against"))
    project.sync()
    assert labels(project) == ["against"]


def test_an_edited_config_is_left_alone_with_advice_that_works(project, studio, caplog):
    studio.set_config(studio.project_id, edited := config(studio).replace("spam", "an advert"))
    project.rename_in_scheme("POS", "good")
    project.add_to_scheme("mixed")
    project.add_to_scheme("food", category=True)
    studio.annotator().submit(1, marking("POS"))
    project.sync()
    assert (config(studio), labels(project)) == (edited, ["good"])
    label, categories = caplog.messages[-1].partition(", add ")[2].rstrip(".").split("; and ")
    assert label == "<Label value=\"mixed\"/> to its tag named 'aspect'"

    caplog.clear()
    advised = edited.replace("</Labels>", f'<Label value="mixed"/></Labels>{categories}')
    studio.set_config(studio.project_id, advised)
    project.sync()
    assert "cannot choose" not in caplog.text


def test_adopting_offers_a_projects_names_as_the_scheme(project, monkeypatch, cli):
    with pytest.raises(LabelerError) as refused:
        connect_fake(project, monkeypatch, STANCES, [{"text": "Al says no"}])
    command = shlex.split(str(refused.value).split("`")[1])
    assert command[3:] == ["--labels", "for,it's $against", "--categories", "tax,trade"]
    assert cli(*command[1:]).code == 0

    with Project(project.folder) as reopened:
        studio = connect_fake(reopened, monkeypatch, STANCES, [{"text": "Al says no"}])
        topic = {"from_name": "topic", "value": {"start": 0, "end": 2, "choices": ["tax"]}}
        studio.annotator().submit(1, [x | {"id": "a"} for x in (*marking("for"), topic)])
        reopened.sync()
        assert [(x.sentiment, x.category) for x in reopened.posts()[0].aspects] == [("for", "tax")]


def test_another_projects_screen_is_not_stripped_of_its_names(project, studio, tmp_path):
    project.add_to_scheme("mixed")
    project.sync()
    with Project(tmp_path / "other") as other, pytest.raises(LabelerError, match="NEG,mixed"):
        other.connect(studio.url, project_id=studio.project_id)


def test_removing_a_post_takes_its_words_out_of_other_tasks(project, studio):
    [oslo] = (x.id for x in studio.all_tasks() if "Oslo" in x.data["text"])
    studio.change_task_data(1, oslo, {POOL_CONTEXT_KEY: quote_lines(["…went to Rome"])})
    studio.annotator().submit(oslo, marking("POS"))
    project.sync()
    assert "went to Rome" in studio.task_data(1, oslo)[POOL_CONTEXT_KEY]
    project.remove("Rome")
    assert "Rome" not in str(studio.all_tasks())
