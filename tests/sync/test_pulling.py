"""What people do in Label Studio, and the labels that follow. It runs on the stand-in."""

import pytest
from fake_studio import LEAD, FakeStudio, connect_fake, marking
from sqlalchemy import select

from labeler import LabelerError
from labeler.store import links, tables
from labeler.studio import access
from labeler.workspace import Workspace

CONFIG = """<View><Text name="text" value="$text"/><Labels name="aspect" toName="text">
<Label value="Good"/><Label value="Meh"/><Label value="Bad"/><Label value="Mixed"/>
</Labels></View>"""
NAMES = {"Good": "POS", "Meh": "NEU", "Bad": "NEG"}


@pytest.fixture
def studio(project, monkeypatch):
    monkeypatch.setenv("LABELER_TEACHERS__ENABLED", "false")
    tasks = [{"text": text} for text in ("Al was here", "Bo was there")]
    return connect_fake(project, monkeypatch, CONFIG, tasks, NAMES)


def sentiments(project):
    project.sync()
    return [post.aspects and post.aspects[0].sentiment for post in project.posts()]


def history(project, *columns):
    query = select(*tables.label_revisions.c[columns]).order_by(tables.label_revisions.c.id)
    with Workspace(project.folder).database.read() as connection:
        return [tuple(row) for row in connection.execute(query)]


def test_the_star_is_a_ruling_for_as_long_as_it_stays(project, studio):
    for name in ("ann", "bob"):
        studio.annotator(f"{name}@example.com").submit(1, marking("Good"))
    odd_one = studio.annotator("cy@example.com").submit(1, marking("Bad"))
    assert sentiments(project)[0] == "POS"
    studio.annotator(LEAD).update(odd_one, ground_truth=True)
    assert sentiments(project)[0] == "NEG"
    assert history(project, "annotator", "is_starred")[-1] == ("cy@example.com", True)
    studio.annotator("di@example.com").submit(1, marking("Good"))
    assert sentiments(project)[0] == "NEG"
    studio.annotator(LEAD).update(odd_one, ground_truth=False)
    assert sentiments(project)[0] == "POS"


def test_imported_annotations_that_all_have_the_star_are_no_rulings(project, studio):
    for name, label in (("ann", "Good"), ("bob", "Good"), ("cy", "Bad")):
        studio.annotator(f"{name}@example.com").submit(1, marking(label), ground_truth=True)
    assert sentiments(project)[0] == "POS"


@pytest.mark.parametrize("was_read_before", [True, False])
def test_a_leads_correction_is_the_leads(project, studio, was_read_before):
    hers = studio.annotator("ann@example.com").submit(1, marking("Good"))
    if was_read_before:
        project.sync()
    studio.annotator(LEAD).update(hers, result=marking("Bad"))
    assert sentiments(project)[0] == "NEG"
    assert history(project, "annotator") == [("ann@example.com",)] * was_read_before + [(LEAD,)]


def test_skip_on_a_submitted_task_leaves_its_label(project, studio):
    ann = studio.annotator("ann@example.com")
    hers = ann.submit(1, marking("Good"))
    project.sync()
    ann.update(hers, was_cancelled=True)
    assert sentiments(project)[0] == "POS"


def test_correcting_the_label_names_reads_the_old_labels_again(project, studio):
    def connect(**names):
        project.connect(studio.url, project_id=studio.project_id, labels=NAMES | names)

    connect(Good="NEG", Bad="POS", Mixed="NEU")
    ann = studio.annotator("ann@example.com")
    ann.submit(1, marking("Mixed"))
    ann.submit(2, marking("Good"))
    assert sentiments(project) == ["NEU", "NEG"]
    studio.delete_task(2)
    for _ in range(2):
        connect()
        assert (sentiments(project), len(history(project, "id"))) == ([None, "POS"], 4)


def test_a_deleted_tasks_label_stays_when_its_id_is_used_again(project, studio):
    studio.annotator("ann@example.com").submit(2, marking("Good"))
    project.sync()
    studio.delete_task(2)
    assert studio.import_tasks(studio.project_id, [{"text": "Cy is new"}]) == [2]
    assert sentiments(project) == [None, "POS", None]


def test_what_is_set_aside_is_recorded_with_its_cause(project, studio):
    blank, long = studio.import_tasks(studio.project_id, [{"text": " "}, {"text": "a" * 100_001}])
    studio.annotator("ann@example.com").submit(1, marking("Good") + marking("Bad", 0, 6))
    project.sync()
    with Workspace(project.folder).database.read() as connection:
        causes = dict(links.set_aside_tasks(connection))
    assert causes.keys() == {blank, long}
    assert ("no text" in causes[blank], "at most 100000" in causes[long]) == (True, True)
    [(problem,)] = history(project, "problem")
    assert problem.endswith("overlap")


def test_a_task_deleted_while_it_is_listed_keeps_its_label(project, studio, monkeypatch):
    def racing(*arguments):
        for task in listing(*arguments):
            studio.delete_task(task.id)
            yield task.model_copy(update={"annotations": []})

    studio.annotator("ann@example.com").submit(1, marking("Good"))
    project.sync()
    listing = studio.tasks
    with monkeypatch.context() as patch:
        patch.setattr(studio, "tasks", racing)
        assert project.sync().revisions == 0
    assert sentiments(project) == ["POS", None]


def test_another_label_studio_at_the_same_address_erases_nothing(project, studio, monkeypatch):
    studio.annotator("ann@example.com").submit(1, marking("Good"))
    project.sync()
    other = FakeStudio()
    assert other.create_project("It gets the same id", CONFIG).id == studio.project_id
    monkeypatch.setattr(access, "_client", lambda url, token: other)
    with pytest.raises(LabelerError, match="no longer has our project"):
        project.sync()
    project.connect(other.url)
    project.sync()
    ann = other.annotator("ann@example.com")
    ann.submit(ann.next_task().id, marking("NEG"))
    assert sentiments(project) == ["POS", "NEG"]
