"""A team's labels, categories, guideline and language on the labelling screen."""

import pytest
from annotator import LOGIN, api_client
from chromium import OUR_SCRIPT, blocking
from desk import Desk
from playwright.sync_api import expect

from labeler import Aspect, Post

pytestmark = pytest.mark.integration

SCALE = ["very negative", "negative", "neutral", "positive", "very positive"]
CATEGORIES = {"food": "Dishes and drinks", "service": "Staff, and waiting", "price": ""}
GUIDELINE = 'Mark <b>dishes</b> &amp; staff.\n\n- $text costs {{5}}, "name="'


def labelled(text, *aspects):
    """Each aspect is its words, or None, its label and perhaps its category."""
    spans = [(text.index(x), text.index(x) + len(x)) if x else (0, 0) for x, *_ in aspects]
    return Post(
        "", text, aspects=tuple(Aspect(*x, *y[1:]) for x, y in zip(spans, aspects, strict=True))
    )


WINE = labelled(
    "Cheap wine and a superb pizza, but we waited an hour",
    ("wine", "positive", "food"),
    (None, "negative", "service"),
)
SOUP = labelled("The soup was cold", ("soup", "negative", "food"))
VIEW = labelled("A fine view", ("view", "positive", None))


@pytest.fixture
def desk_for(project, url, monkeypatch):
    def desk(task, posts, **scheme):
        monkeypatch.setenv("LABELER_TASK", task)
        project.init()
        project.set_scheme(**scheme)
        return Desk(project, url, monkeypatch, task, posts)

    return desk


def test_five_labels_categories_and_an_implicit_aspect(desk_for, page, tmp_path):
    (guideline := tmp_path / "guideline.txt").write_text(GUIDELINE)
    desk = desk_for(
        "jmasa", [WINE, SOUP, VIEW], labels=SCALE, categories=CATEGORIES, guideline=guideline
    )
    annotator = desk.annotator(page)
    assert (
        page.locator(".labeler-guideline .labeler-prose").inner_text().replace("\u2060", "")
        == GUIDELINE
    )
    expect(page.locator(".labeler-meanings")).to_contain_text("Staff, and waiting")
    assert (annotator.names(), annotator.ticked()) == ([("wine", "positive · food")], ["negative"])

    annotator.types("5")
    annotator.select("pizza")
    expect(page.get_by_text("A mark has no category.")).to_be_visible()
    annotator.types("Control+Enter", "f")  # Submit waits, and one key gives the category
    annotator.click_mark(0)
    annotator.types("4")  # which it has already
    annotator.click_mark(0)
    annotator.types("Control+d", "p")
    annotator.answers("service", "negative")
    annotator.types("1", "s", "Enter")
    assert annotator.ticked() == ["very negative"]
    assert annotator.names() == [
        ("wine", "positive · food"),
        ("wine", "positive · price"),
        ("pizza", "very positive · food"),
    ]
    annotator.sends()
    assert desk.exported(0) == [
        ("wine", "positive", "food"),
        ("wine", "positive", "price"),
        ("pizza", "very positive", "food"),
        (None, "very negative", "service"),
    ]

    annotator.opens(SOUP.text)
    annotator.sends()
    assert desk.exported(1) == [("soup", "negative", "food")]


def test_without_our_script_a_mark_with_no_category_comes_back(desk_for, page):
    desk = desk_for("masc", [VIEW, SOUP], labels=[*SCALE, "Undecided"], categories=CATEGORIES)
    blocking(page, OUR_SCRIPT)
    annotator = desk.annotator(page)
    annotator.sends()
    annotator.opens(SOUP.text)
    expect(page.locator(".lsf-outliner-tree")).to_contain_text("negative, food")
    assert desk.exported(0) == [("view", None, None)]  # the span alone, as it came
    annotator.sends()
    annotator.opens(VIEW.text)
    expect(annotator.reason).to_contain_text('"view" has no category')
    annotator.click_mark(0)
    annotator.types("s", "6")
    annotator.sends()
    assert desk.exported(0) == [("view", "Undecided", "service")]


def test_a_japanese_project(desk_for, page):
    posts = [
        labelled("この店のラーメンは最高だが接客が悪い", ("ラーメン", None, "料理")),
        labelled("高い"),
    ]
    desk = desk_for("mate", posts, categories=["料理", "接客"], language="ja")
    annotator = desk.annotator(page)
    annotator.types("s")
    annotator.select("接客")
    page.locator(".labeler-topic label").first.click()
    assert annotator.names() == [("ラーメン", "料理"), ("接客", "接客")]
    annotator.sends()
    assert desk.exported(0) == [
        ("ラーメン", None, "料理"),
        ("接客", None, "接客"),
        (None, None, "料理"),
    ]


def test_arabic_runs_from_the_right_and_awkward_names_stay_text(desk_for, page):
    names = ["$text", '<i>"a"&amp;', "true", "{{idx}} 😀", "Unusable"]
    post = labelled("RT الطعام رائع لكن الخدمة بطيئة!", ("الطعام", "$text"))
    desk = desk_for("jmasa", [post, labelled("لا شيء")], labels=names, language="ar")
    annotator = desk.annotator(page)
    buttons = page.locator(".lsf-label__text").all_inner_texts()
    assert [x.replace("\u2060", "") for x in buttons] == names
    box, mark = annotator.post.bounding_box(), annotator.marks.first.bounding_box()
    assert mark["x"] > box["x"] + box["width"] / 2
    annotator.types("3")
    annotator.select("الخدمة")
    annotator.sends()
    assert desk.exported(0) == [("الطعام", "$text", None), ("الخدمة", "true", None)]


def test_a_sentence_with_fifty_categories_and_twelve_labels(desk_for, page):
    labels = [*SCALE, "Unusable", "No aspect", "Undecided", "joy", "anger", "fear", "surprise"]
    categories = ["food", "service", *(f"topic number {n}" for n in range(48))]
    posts = [labelled(WINE.text, (None, "negative", "service"))]
    desk = desk_for("sentence", posts, labels=labels, categories=categories)
    annotator = desk.annotator(page)
    annotator.types("f", "r")
    annotator.answers("topic number 47", "Unusable")
    annotator.sends()
    assert desk.exported(0) == [
        (None, "surprise", "food"),
        (None, "negative", "service"),
        (None, "Unusable", "topic number 47"),
    ]


def test_an_annotation_outlives_a_renamed_label_and_new_categories(desk_for, page, url):
    desk = desk_for("jmasa", [VIEW, labelled(SOUP.text, ("soup", "negative")), WINE], labels=SCALE)
    annotator = desk.annotator(page)
    annotator.sends()
    annotator.opens(SOUP.text)
    desk.turn()
    desk.project.rename_in_scheme("positive", "good")
    desk.project.merge_in_scheme("negative", "very negative")
    desk.project.set_scheme(categories=CATEGORIES)
    desk.follow_scheme()
    annotator.sends()  # on the screen from before
    assert desk.exported(0) == [("view", "good", None)]
    assert desk.exported(1) == [("soup", "very negative", None)]
    assert desk.project.sync().revisions == desk.project.status().flagged == 0
    expect(page.locator(".labeler-categories")).to_be_visible()  # the page reloads itself
    annotator.opens(WINE.text)
    with api_client(url, LOGIN.token) as lead:  # as the settings page checks it
        config = {"label_config": lead.get(f"/api/projects/{desk.id}/").json()["label_config"]}
        assert lead.post(f"/api/projects/{desk.id}/validate/", json=config).is_success

    page.goto(desk.address)
    page.get_by_text(VIEW.text).first.click()
    expect(annotator.marks).to_have_count(1)
    annotator.opens(VIEW.text)
    assert annotator.names() == [("view", "good · ?")]
    expect(page.locator(".labeler-work .lsf-label:visible")).to_have_count(4 + 3)
    annotator.types("s")
    annotator.sends()
    assert desk.exported(0) == [("view", "good", "service")]
