"""From Label Studio's configs and annotations to label revisions."""

import pytest
from sqlalchemy import select
from support import write_jsonl

from labeler import Aspect, LabelerError, Sentiment
from labeler.core.tasks import Task, TaskKind
from labeler.store import links, tables
from labeler.studio.gaps import check_has_labels
from labeler.studio.layout import read_layout
from labeler.studio.payloads import StudioTask
from labeler.sync.pull import follow_deletions, record_tasks
from labeler.templates import labelling_config
from labeler.workspace import Workspace

OURS = read_layout(labelling_config(Task.JMASA), Task.JMASA, {})
TEXT = "😍 Paris but Orly"
PARIS = (Aspect(2, 7, Sentiment.POS),)


def config(*labels):
    tags = "".join(f"<Label {label}/>" for label in labels)
    return f"""<View><Header value="$title"/><Text name="note" value="$note"/>
        <Labels name="feel" toName="body">{tags}</Labels><Text name="body" value="$tweet"/>
        <Image name="photo" value="$url"/></View>"""


def test_a_layout_follows_the_labels_tag_to_its_text():
    labels = [
        'value="😀 Positive"',
        'value="NEUTRAL"',
        'value="negative" alias="n"',
        'value="Mixed"',
    ]
    layout = read_layout(config(*labels), Task.JMASA, {})
    assert (layout.text_key, layout.image_key) == ("tweet", "url")
    assert layout.keys == {"title", "note", "tweet", "url"}
    assert [layout.form.labels[x].value for x in Sentiment] == ["😀 Positive", "NEUTRAL", "n"]


def test_labels_with_other_names_have_to_be_named():
    theirs = config('value="Not negative"', 'value="Meh"', 'value="Boo"')
    with pytest.raises(LabelerError, match=r"Not negative, Meh, Boo.*--labels"):
        check_has_labels(read_layout(theirs, Task.JMASA, {}), all_of_them=True)
    layout = read_layout(
        theirs, Task.JMASA, {"Not negative": "POS", "Meh": "neutral", "Boo": "NEG"}
    )
    assert layout.form.labels[Sentiment.POS].value == "Not negative"


def span(start, end, label="POS", origin="manual"):
    value = {"start": start, "end": end, "labels": [label]}
    return {"from_name": "aspect", "type": "labels", "value": value, "origin": origin}


def verdict(choice):
    return {"from_name": "verdict", "type": "choices", "value": {"choices": [choice]}}


@pytest.fixture
def studio(project):
    """Records one task, and gives back the history of revisions."""
    database = Workspace(project.folder).database

    def record(*annotations, text=TEXT, predictions=(), layout=OURS):
        task = StudioTask(
            id=1, data={"text": text}, annotations=annotations, predictions=predictions
        )
        with database.write() as connection:
            link = links.activate_link(connection, 1, "then", url="", private=True)
            _, gone = record_tasks(
                connection, link, layout, [task], project.folder / "pictures", {}
            )
            follow_deletions(connection, link, gone, is_all=True, accept=False)
            return connection.execute(select(tables.label_revisions)).all()

    return record


@pytest.mark.parametrize(
    ("result", "status", "aspects"),
    [
        ([span(1, 8)], "label", PARIS),
        ([], "label", ()),
        ([verdict("No aspect"), span(2, 7, origin="prediction")], "label", ()),
        ([verdict("Unusable"), span(2, 7)], "unusable", None),
        ([verdict("No aspect"), span(2, 7)], "flagged", None),
        ([span(2, 7), span(2, 11)], "flagged", None),
        ([span(7, 2)], "flagged", None),
        ([span(2, 99)], "flagged", None),
        ([span("2", None)], "flagged", None),
        ([span(2, 7, "Mixed")], "flagged", None),
        ([span(2, 7) | {"from_name": "entities"}], "flagged", None),
        ([verdict("Sarcastic")], "flagged", None),
        (["nonsense"], "flagged", None),
    ],
)
def test_every_annotation_is_kept_and_only_valid_ones_are_labels(
    project, studio, result, status, aspects
):
    [revision] = studio({"id": 5, "result": result})
    assert (revision.status, revision.submitted) == (status, result)
    assert project.posts()[0].aspects == aspects
    assert project.next_posts(1) == []


@pytest.mark.parametrize(
    ("task", "result", "aspects"),
    [
        ("mate", [span(2, 7, "Aspect")], (Aspect(2, 7, None),)),
        ("masc", [span(2, 7)], PARIS),
        ("masc", [span(2, 7, "Undecided")], None),
        ("masc", [span(2, 7), span(12, 16)], None),
        ("masc", [], None),
    ],
)
def test_an_annotation_has_to_answer_its_task(
    project, tmp_path, monkeypatch, request, task, result, aspects
):
    monkeypatch.setenv("LABELER_TASK", task)
    given = [{"start": 2, "end": 7}] if task == "masc" else None
    project.import_files(write_jsonl(tmp_path / "a.jsonl", [{"text": TEXT, "aspects": given}]))
    layout = read_layout(labelling_config(Task(TaskKind(task))), Task(TaskKind(task)), {})
    [revision] = request.getfixturevalue("studio")({"id": 5, "result": result}, layout=layout)
    assert project.posts()[0].aspects == aspects
    assert revision.status == ("label" if aspects else "flagged")


def test_a_config_without_the_tasks_labels_is_refused():
    layout = read_layout(labelling_config(Task.JMASA), Task.MASC, {})
    with pytest.raises(LabelerError, match="masc project needs POS, NEU, NEG and another"):
        check_has_labels(layout, all_of_them=False)


def test_a_skip_is_no_label(project, studio):
    assert (
        studio({"id": 5, "result": [span(2, 7, origin="prediction")], "was_cancelled": True}) == []
    )
    assert len(project.next_posts(1)) == 1


def test_a_revision_records_who_when_and_what_was_shown(studio):
    shown = [{"id": n, "model_version": f"v{n}", "result": [span(n, 7)]} for n in (1, 2)]
    annotation = {
        "id": 5,
        "result": [span(2, 7)],
        "created_username": "Team Lead a@example.com, 1",
        "updated_at": "2027-01-02T09:11:58Z",
        "lead_time": 2.5,
        "parent_prediction": 1,
    }
    [revision] = studio(annotation, predictions=shown)
    assert (revision.annotator, revision.seconds_spent) == ("a@example.com", 2.5)
    assert revision.labelled_at.isoformat().startswith("2027-01-02T09:11:58")
    assert revision.shown == {"model_version": "v1", "result": [span(1, 7)]}


def test_only_a_change_adds_a_revision(project, studio):
    first, edited = {"id": 5, "result": [span(2, 7, "NEG")]}, {"id": 5, "result": [span(2, 7)]}
    assert [len(studio(each)) for each in (first, first, edited, edited)] == [1, 1, 2, 2]
    assert project.posts()[0].aspects == PARIS
    assert [len(studio()) for _ in range(2)] == [3, 3]
    assert project.posts()[0].aspects is None


def test_editing_a_tasks_text_leaves_its_label_with_the_old_text(project, studio):
    annotation = {"id": 5, "result": [span(2, 7)]}
    studio(annotation)
    for _ in range(2):
        studio(annotation, text="Something else entirely")
    assert [(x.text, x.aspects) for x in project.posts()] == [
        (TEXT, PARIS),
        ("Something else entirely", None),
    ]


def test_naming_a_label_later_frees_its_annotations(project, studio):
    annotation = {"id": 5, "result": [span(2, 7, "Great")]}
    studio(annotation)
    wider = labelling_config(Task.JMASA).replace("</Labels>", '<Label value="Great"/></Labels>')
    studio(annotation, layout=read_layout(wider, Task.JMASA, {"Great": "POS"}))
    assert project.posts()[0].aspects == PARIS
