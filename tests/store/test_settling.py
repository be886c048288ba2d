"""No label wins by coming last."""

from itertools import permutations

import pytest
from support import record, studio_task

from labeler import Aspect, Sentiment
from labeler.store import labels
from labeler.store.labels import Revision, Status

POS, NEU, NEG = (record(f"Loved [Paris{mark}]", id="p") for mark in "+=-")
ASPECTS = {x: (Aspect(6, 11, y),) for x, y in zip("+=-", Sentiment, strict=True)}
STATUSES = {"U": Status.UNUSABLE, "!": Status.INVALID, "x": Status.WITHDRAWN}


def by(*said):
    return studio_task("Loved Paris", *((x, f"Loved [Paris{y}]") for x, y in said), post_id="p")


def annotate(desk, steps):
    """A step such as `a1+` is the annotator, the task (`r` or `s`: a review's) and the answer.

    `U` is Unusable, `!` invalid and `x` deleted. A `*` at the end is the star.
    """
    for number, (who, task, answer, *star) in enumerate(steps.split()):
        origin = "studio" if task.isdigit() else labels.REVIEW
        revision = Revision(
            *("p", f"{origin}:{task}:{who}", STATUSES.get(answer, Status.LABEL)),
            *(ASPECTS.get(answer, ()), task, who),
            submitted=[number],
            is_starred=bool(star),
        )
        with desk.project._workspace.database.write() as connection:
            labels.add_revisions(connection, [revision])


@pytest.mark.parametrize(
    ("steps", "label", "problems"),
    [
        ("a1+ b1-", None, ["disputed"]),
        ("a1+ b1- c1+", "+", ["outvoted"]),
        ("a1+ cr-", "-", []),
        ("a1+ cr- b1+", "-", ["outvoted"]),  # a second opinion that was already open
        ("a1+ cr- a1=", "-", ["outvoted"]),  # an Update of the older annotation
        ("a1+ cr- dr=", "-", ["outvoted"]),  # a second answer to the review
        ("a1+ cr- cr=", "=", []),
        ("a1+ cr- ds=", "=", []),
        ("a1+ cr- ds= cr+", "=", []),
        ("a1+ cr- crx", "+", []),
        ("a1+ b1+ c1-*", "-", []),
        ("a1+ b1+ c1-* c1-", "+", ["outvoted"]),
        ("a1+* cr- a1=*", "-", []),
        ("a1+ b1U", "+", []),
        ("a1+ b1- crU", None, ["unusable"]),
        ("a1+ crU b1U", None, ["unusable"]),
        ("a1+ a1!", "+", ["invalid"]),
        ("a1!", None, ["invalid"]),
        ("a1! a2+", "+", []),
        ("a1+ b1- cr!", None, ["disputed", "invalid"]),
    ],
)
def test_what_holds_after_each_kind_of_answer(new_desk, steps, label, problems):
    desk = new_desk()
    desk.add([POS], unlabelled=True)
    annotate(desk, steps)
    assert (desk.labels(), desk.problems()) == ([label], problems)


def test_unusable_closes_a_dispute(desk):
    desk.add([by("a+", "b-")])
    assert len(desk.project.review(size=0)) == 1
    annotate(desk, "crU")
    assert (desk.project.review(size=0), desk.project.status().in_review) == ([], 0)


def test_files_that_disagree_dispute_and_repeating_them_undoes_no_correction(desk):
    assert desk.add([POS], [NEG]).labels_disputed == 1
    assert desk.labels() == [None]
    desk.add([by("a=")])
    assert desk.add([POS], [NEG]).labels_added == 0
    assert desk.labels() == ["="]


def test_export_correct_and_import_works_and_an_old_export_changes_nothing(desk):
    desk.add([by("a+")])
    old = desk.export()
    assert desk.add([NEG]).labels_replaced == 1
    report = desk.add(old)
    assert (desk.labels(), report.labels_added, report.labels_outdated) == (["-"], 0, 1)
    assert desk.add(old, overrule=True).labels_replaced == 1
    assert desk.labels() == ["+"]


def test_an_import_can_side_with_an_annotator_whose_label_never_held(desk):
    desk.add([by("a+", "b-")])
    desk.add([NEG])
    assert desk.labels() == ["-"]


def test_an_old_studio_export_does_not_undo_an_annotators_correction(desk):
    for said in ("a+", "a-", "a+"):
        desk.add([by(said)])
    assert desk.labels() == ["-"]


def test_a_label_that_loses_to_a_ruling_is_counted_and_listed(desk):
    desk.add([POS])
    assert desk.add([by("a-")]).labels_outvoted == 1
    [problem] = desk.project.problems()
    assert "holds Paris (POS), but a gave Paris (NEG)" in problem.cause


def test_a_star_in_a_file_is_a_ruling(desk):
    task = by("a+", "b+", "c-")
    task["annotations"][2]["ground_truth"] = True
    desk.add([task])
    assert desk.labels() == ["-"]


def test_one_annotator_in_two_files_of_an_import_disputes(desk):
    desk.add([by("a+")], [by("a-")])
    assert desk.labels() == [None]


def test_a_new_row_does_not_overrule_its_twins(desk):
    rows = [record(f"Loved [Paris{x}]", day=n) for n, x in enumerate("++-")]
    desk.add(rows[:2])
    assert desk.add(rows).labels_outvoted == 1
    assert desk.labels() == ["+"] * 3


@pytest.mark.parametrize("order", [*permutations(range(2))])
@pytest.mark.parametrize("fields", [{}, {"id": "p"}])
def test_masc_labels_of_different_spans_add_up(new_desk, monkeypatch, order, fields):
    monkeypatch.setenv("LABELER_TASK", "masc")
    desk = new_desk()
    rows = [record(x, **fields) for x in ("[Oslo+] and Rome", "Oslo and [Rome-]")]
    for index in (*order, *order):
        desk.add([rows[index]])
    assert (desk.labels(), desk.problems()) == (["+-"], [])
    desk.add([record("Oslo and [Rome=]", **fields)])
    assert desk.labels() == ["+="]


def test_a_label_that_was_left_out_is_listed_until_it_is_corrected(desk):
    unknown = by("a+")
    unknown["annotations"][0]["result"][0]["value"]["labels"] = ["Great"]
    for _ in range(2):
        desk.add([unknown])
    [problem] = desk.project.problems()
    assert (problem.kind, "'Great'" in problem.cause) == ("left_out", True)
    desk.add([unknown], labels={"Great": "POS"})
    assert (desk.labels(), desk.problems()) == (["+"], [])
