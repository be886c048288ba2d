"""Random keys, clicks and drags, after which no Submit may vanish or be stored as something else.

RUNS makes it longer, and SEED another. Half of the runs lack the private Label Studio's script.
"""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest
from annotator import is_annotation
from chromium import OUR_SCRIPT, blocking
from desk import Desk
from playwright.sync_api import TimeoutError as NothingSent
from playwright.sync_api import expect
from support import post

from labeler.core.tasks import TaskKind

pytestmark = pytest.mark.integration

RUNS = int(os.environ.get("RUNS", 8)) // len(TaskKind)
KEYS = [*"112233409", "Backspace", "Escape", "Alt+.", "Control+z"]
CATEGORY_KEYS = [*"ffss", "Control+d", "Enter"]
PATTERNS = [
    "Loved [New York+] in spring, but the [review-] was unfair",
    "😍 [Oslo+]'s  ferry\nbeats the [night-train=] #travel",
    "<b>[pizza-]</b> &amp; more [pizza+] at Café Ünal",
    "这家餐厅的[服务+]很好, said @mei",
]


def act(annotator, text, chance, more_keys):
    page, kind = annotator.page, chance.choice(["key", "key", "mark", "drag", "drag", "button"])
    if kind == "drag" and annotator.post.is_visible():
        annotator.types(chance.choice("123"), *chance.choices(more_keys, k=len(more_keys) // 4))
        start = chance.choice([n for n, x in enumerate(text) if not x.isspace()])
        end = start + len(text[start : start + chance.randint(1, 12)].rstrip())
        annotator.drag(text, start, end)
    elif kind == "mark" and annotator.shown():
        annotator.click_mark(chance.randrange(annotator.marks.count()))
        annotator.types(chance.choice([*"123", "Backspace", *more_keys]))
    elif kind == "button":
        buttons = page.locator(".labeler-work :is(.lsf-label, .lsf-choice):visible").all()
        box = chance.choice(buttons).bounding_box()
        page.mouse.click(box["x"] + 12, box["y"] + box["height"] / 2)
        annotator.settle()
    else:
        annotator.types(chance.choice(KEYS + more_keys))


def is_accepted(annotator):
    try:
        with annotator.page.expect_response(is_annotation, timeout=30_000) as reply:
            annotator.types("Control+Enter")
            if not annotator.page.evaluate("Htx.isSubmitting || Htx.isLoading"):
                annotator.page.wait_for_timeout(300)
                if not reply.is_done():
                    raise NothingSent("")
    except NothingSent:
        return False
    return reply.value.ok


def trimmed(text, start, end, label):
    words = text[start:end]
    return end - len(words.lstrip()), start + len(words.rstrip()), label


def check_stored(stored, marks, suggested):
    """All that was shown is stored, but for suggestions under a mark that is."""
    assert stored <= marks
    for start, end, label in marks - stored:
        assert (start, end, label) in suggested
        assert any(x < end and start < y for x, y, _ in stored)


def name_on_screen(aspect, task):
    return " · ".join(filter(None, (aspect.sentiment or task.bare_span_label, aspect.category)))


@pytest.mark.parametrize(("kind", "category"), [*((x, None) for x in TaskKind), ("jmasa", "food")])
def test_what_was_shown_is_stored_or_comes_back(project, url, monkeypatch, page, kind, category):
    chance = random.Random(f"{kind} {os.environ.get('SEED', 0)}")
    marked = [post(f"{PATTERNS[n % 4]} no{n}") for n in range(RUNS + 8)]
    marked = [
        replace(x, aspects=tuple(replace(y, category=category) for y in x.aspects)) for x in marked
    ]
    if category:
        project.set_scheme(categories=[category, "service"])
    desk = Desk(project, url, monkeypatch, kind, marked)
    task, more_keys = desk.task, CATEGORY_KEYS if category else []
    annotator = desk.annotator(page)
    by_text = {x["text"].replace("\n", ""): x for x in desk.rows}
    owed, outcomes = {}, Counter()
    while (run := outcomes.total()) < RUNS or owed:
        if run == RUNS // 2 and not category:  # only the script writes a category on its mark
            blocking(page, OUR_SCRIPT).reload()
        annotator.post.wait_for()
        row = by_text[annotator.post.text_content()]
        text = row["text"]
        annotator.opens(text)
        opened_with = {trimmed(text, *x) for x in annotator.shown()}
        if (left := owed.pop(row["id"], None)) is not None:
            expect(annotator.reason).to_contain_text("Your answer is not a label yet")
            assert left == opened_with or task.spans_are_given
        assert run < RUNS + 8, f"{owed} never came back"

        for _ in range(chance.randint(1, 6) if run < RUNS else 0):
            act(annotator, text, chance, more_keys)
        if run >= RUNS:
            annotator.types("9")
        while True:
            marks, ticked = {trimmed(text, *x) for x in annotator.shown()}, annotator.ticked()
            if is_accepted(annotator):
                break
            act(annotator, text, chance, more_keys)
        expect(annotator.post).not_to_have_text(text.replace("\n", ""))

        unusable = project.status().unusable
        desk.turn()
        [found] = project.posts([row["id"]])
        if "Unusable" in ticked:
            assert (found.aspects, project.status().unusable) == (None, unusable + 1)
            outcomes["unusable"] += 1
        elif found.aspects is None:
            owed[row["id"]] = marks
            outcomes["returned"] += 1
        elif task.labels_whole_post:
            assert [found.sentiment] == ticked
            outcomes["stored"] += 1
        else:
            explicit = [x for x in found.aspects if not x.is_implicit]
            check_stored({(*x.span, name_on_screen(x, task)) for x in explicit}, marks, opened_with)
            implicit = [x.sentiment for x in found.aspects if x.is_implicit]
            assert sorted(implicit) == ([] if "No aspect" in ticked else sorted(ticked))
            outcomes["stored"] += 1
    print(task, dict(outcomes))
    assert project.status().flagged == 0
