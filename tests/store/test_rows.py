"""A row is not its text: every row is kept, and a text is asked about once."""

import pytest
from support import record, studio_task

from labeler.core.posts import content_key

BERLIN = {"text": "Cold food", "store": "Berlin", "stars": 1}
MADRID = {"text": "Cold food", "store": "Madrid", "stars": 2}


def test_rows_with_one_text_keep_their_own_columns(desk):
    report = desk.add([BERLIN, MADRID, MADRID])
    assert report.outcomes == {"added": 3, "already_there": 0}
    rows = desk.export()
    assert [(x["store"], x["stars"]) for x in rows] == [("Berlin", 1), ("Madrid", 2), ("Madrid", 2)]
    assert len({row["id"] for row in rows}) == 3


def test_a_sorted_and_extended_file_adds_only_its_new_rows(desk):
    desk.add([BERLIN, MADRID])
    before = desk.export()
    report = desk.add([{"text": "Cold food", "store": "Berlin"}, MADRID, MADRID, BERLIN])
    assert report.outcomes == {"added": 2, "already_there": 2}
    assert desk.export()[:2] == before


def test_a_file_that_gained_a_column_finds_its_rows(desk):
    desk.add([BERLIN, MADRID])
    assert desk.add([MADRID | {"note": "m"}, BERLIN | {"note": "b"}]).added == 0
    assert [row["note"] for row in desk.export()] == ["b", "m"]


def test_an_old_file_does_not_undo_a_corrected_column(desk):
    desk.add([BERLIN])
    desk.add([desk.export()[0] | {"stars": 5}])
    assert desk.add([BERLIN]).added == 0
    assert desk.export()[0]["stars"] == 5


@pytest.mark.parametrize("ids", [({}, {}), ({"id": "a"}, {"id": "b"})])
def test_a_text_is_asked_once_and_its_label_reaches_each_row(desk, ids):
    desk.add([BERLIN | ids[0], MADRID | ids[1]], split="train")
    [pick] = desk.project.next_posts(5)
    desk.add([studio_task("Cold food", ("ann", "Cold [food-]"), post_id=pick.post_id)])
    assert (desk.labels(), desk.project.next_posts(5)) == (["-", "-"], [])
    desk.add([{"text": "Cold food", "store": "Oslo", "stars": 3}])
    assert desk.labels() == ["-"] * 3
    assert desk.project.status().new_labels == 1


def test_rows_with_ids_keep_labels_that_differ(desk):
    desk.add([{"id": x, "text": "Cold food"} for x in "abc"])
    desk.add([record("Cold [food-]", id="a")])
    desk.add([record("Cold [food-]", id="b"), record("Cold [food=]", id="c")])
    assert desk.labels() == ["-", "-", "="]


def test_tasks_with_one_text_keep_their_own_labels(desk):
    tasks = [studio_task("Cold food", ("ann", f"Cold [food{x}]")) for x in "-="]
    desk.add(tasks)
    assert desk.add(tasks[::-1]).labels_added == 0
    assert desk.labels() == ["-", "="]


def test_labels_and_pictures_attach_by_text(desk):
    desk.add([BERLIN, MADRID, {"id": "x", "text": "Nice view", "image": "v.png"}])
    assert desk.add([record("Cold [food-]"), record("Nice [view+]")]).added == 0
    assert desk.add([{"text": "Cold food", "image": "f.png"}]).added == 0
    assert desk.add([BERLIN, MADRID]).added == 0
    assert [row["image"] for row in desk.export()] == ["f.png", "f.png", "v.png"]
    assert desk.labels() == ["-", "-", "+"]


def test_a_row_with_only_a_text_has_the_id_that_it_always_had(desk):
    desk.add([{"text": "Cold food"}])
    assert desk.export()[0]["id"] == content_key("Cold food", None)


@pytest.mark.parametrize(
    "pair",
    [
        ({"text": "Arsenal 😍"}, {"text": "Arsenal 😡"}),
        ({"text": "Arsenal :)"}, {"text": "Arsenal :("}),
        ({"text": "दिन अच्छा"}, {"text": "दान अच्छा"}),
        ({"text": "Look", "image": "a.png"}, {"text": "Look", "image": "b.png"}),
    ],
)
def test_posts_that_only_look_alike_are_no_retweets(new_desk, tiny_variables, pair):
    desk = new_desk()
    desk.add([*pair, pair[0] | {"text": f"RT @sam: {pair[0]['text']}"}], split="train")
    assert ["repeats" in pick.reason for pick in desk.project.next_posts(5)] == [False, False, True]


def test_every_row_has_one_outcome_and_those_set_aside_are_listed(desk):
    desk.add([{"id": "a", "text": "first"}])
    rows = [{"id": "a", "text": "first"}, {"id": "a", "text": "other"}, {"text": " "}, BERLIN]
    report = desk.add(rows, skip_bad=True)
    assert report.outcomes == {"added": 1, "already_there": 1, "bad": 1, "no_text": 1}
    bad, blank = desk.project.problems()
    assert (bad.place[-5:], blank.place[-5:]) == ("row 2", "row 3")
    assert "another text" in bad.cause
    desk.add([BERLIN])  # the same file, corrected
    assert desk.problems() == []
