"""What the annotator sees at Submit is what is stored, or else the post comes back."""

import time
from functools import partial
from pathlib import Path

import pytest
from annotator import LOGIN, api_client, invited, marking
from chromium import OUR_SCRIPT, blocking, new_page
from desk import Desk
from PIL import Image
from playwright.sync_api import Error, expect
from support import post

from labeler.core.progress import silent
from labeler.quality.review import review
from labeler.studio.client import StudioClient

pytestmark = pytest.mark.integration

NEW_YORK = "Loved [New York+] in spring, but the review was unfair"
OTHERS = ["off to [Rome=] by train", "what a sad day for [Leeds-]"]
TWO = "love [Oslo+] but hate [Leeds-] today"
SKIP = "Control+Space"


@pytest.fixture
def desk_for(project, url, monkeypatch):
    return partial(Desk, project, url, monkeypatch)


@pytest.fixture
def plain_page(page):
    """As in a team's Label Studio, which lacks the script that labeler adds to the private one."""
    return blocking(page, OUR_SCRIPT)


@pytest.fixture
def lead(url):
    with api_client(url, LOGIN.token) as client:
        yield client


def next_task(person, desk):
    reply = person.get(f"/api/projects/{desk.id}/next/")
    return None if reply.status_code == 404 else reply.raise_for_status().json()


def answer(person, task, result=(), **more):
    body = {"result": [*result], **more}
    return person.post(f"/api/tasks/{task['id']}/annotations/", json=body).raise_for_status().json()


def go_back(annotator, text):
    annotator.page.get_by_role("button", name="Previous task").click()
    annotator.opens(text)


def test_the_browser_reaches_only_what_it_should(plain_page, url):
    assert plain_page.goto(f"{url}/health").ok
    for path in ("/heidi-tips", "/labeler.js"):
        with pytest.raises(Error, match="Failed to fetch"):
            plain_page.evaluate("path => fetch(path)", path)
    with pytest.raises(Error, match="NAME_NOT_RESOLVED"):
        plain_page.goto(f"{url}/health".replace("127.0.0.1", "localhost"))


def test_a_mark_replaces_the_suggestion_that_it_is_drawn_over(desk_for, plain_page):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    annotator = desk.annotator(plain_page)
    assert annotator.shown() == [(6, 14, "POS")]
    annotator.types("1")
    annotator.select("New York in")
    annotator.sends()
    assert desk.label(0) == [("New York in", "POS")]


def test_no_aspect_hides_the_marks_and_stores_none(desk_for, plain_page):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    annotator = desk.annotator(plain_page)
    annotator.types("0")
    assert annotator.shown() == []
    annotator.types("0")
    annotator.click_mark(0)
    annotator.types("3")
    assert annotator.shown() == [(6, 14, "NEG")]
    annotator.types("0")
    assert annotator.shown() == []
    expect(plain_page.get_by_text("No aspect. Press 0 again to mark words.")).to_be_visible()
    annotator.sends()
    assert desk.label(0) == ()

    # Reopened, it takes marks only once "No aspect" is off.
    annotator.opens(desk.text(1))
    go_back(annotator, desk.text(0))
    assert (annotator.shown(), annotator.ticked()) == ([], ["No aspect"])
    annotator.types("0", "2")
    annotator.select("spring")
    annotator.sends()
    assert desk.label(0) == [("New York", "NEG"), ("spring", "NEU")]


def test_a_key_for_the_next_words_leaves_the_last_mark_alone(desk_for, page):
    desk = desk_for("jmasa", [NEW_YORK, TWO, *OTHERS])
    annotator = desk.annotator(page)
    annotator.click_mark(0)
    page.keyboard.type("23")
    annotator.select("review")
    annotator.sends()
    assert desk.label(0) == [("New York", "NEU"), ("review", "NEG")]

    annotator.opens(desk.text(1))
    annotator.types("Alt+.", "2", "Alt+.", "1")
    assert [label for *_, label in annotator.shown()] == ["NEU", "POS"]


def test_without_our_script_the_screen_says_to_let_go_first(desk_for, plain_page):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    annotator = desk.annotator(plain_page)
    annotator.click_mark(0)
    annotator.types("2")
    expect(plain_page.get_by_text("A key changes this mark. Esc lets go of it.")).to_be_visible()
    annotator.types("Escape", "3")
    annotator.select("eview")  # a selection grows to whole words
    annotator.sends()
    assert desk.label(0) == [("New York", "NEU"), ("review", "NEG")]


@pytest.mark.parametrize(
    "others", [OTHERS, ["[ラーメン+]が好き", "[服务-]太差"]], ids=["few", "most"]
)
def test_a_script_without_spaces_is_marked_by_the_character(desk_for, request, others):
    desk = desk_for("mate", ["[这家+]餐厅的服务很好", *others])
    annotator = desk.annotator(
        request.getfixturevalue("page" if others is OTHERS else "plain_page")
    )
    annotator.types("1")
    annotator.select("务很")
    assert annotator.shown() == [(0, 2, "Aspect"), (6, 8, "Aspect")]


def test_a_skip_on_a_submitted_post_keeps_its_label(desk_for, plain_page):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    annotator = desk.annotator(plain_page)
    annotator.sends()
    assert desk.label(0) == [("New York", "POS")]
    annotator.opens(desk.text(1))
    go_back(annotator, desk.text(0))
    annotator.sends(SKIP)
    assert desk.label(0) == [("New York", "POS")]


def test_a_masc_post_that_lost_a_mark_comes_back_with_it(desk_for, plain_page):
    desk = desk_for("masc", [TWO, *OTHERS])
    annotator = desk.annotator(plain_page)
    annotator.click_mark(0)
    annotator.types("2")
    annotator.click_mark(1)
    annotator.types("Backspace")
    annotator.sends()
    annotator.opens(desk.text(1))
    assert desk.label(0) is None
    annotator.sends()
    annotator.opens(desk.text(0))
    expect(annotator.reason).to_contain_text('the mark on "Leeds" was removed')
    assert annotator.shown() == [(5, 9, "NEU"), (19, 24, "Undecided")]
    annotator.click_mark(1)
    annotator.types("3")
    annotator.sends()
    assert desk.label(0) == [("Oslo", "NEU"), ("Leeds", "NEG")]
    assert desk.project.status().flagged == 0


def test_a_masc_post_with_undecided_marks_can_be_unusable(desk_for, plain_page):
    desk = desk_for("masc", [TWO, TWO.upper() + " too"], split="dev")
    annotator = desk.annotator(plain_page)
    assert [label for *_, label in annotator.shown()] == ["Undecided"] * 2
    annotator.types("9")
    annotator.press("Submit current annotation")
    desk.turn()
    assert desk.project.status().unusable == 1


def test_a_sentences_key_never_unticks_it(desk_for, plain_page):
    desk = desk_for("sentence", [NEW_YORK, *OTHERS])
    annotator = desk.annotator(plain_page)
    annotator.types("1", "1")
    assert annotator.ticked() == ["POS"]
    annotator.sends()
    assert desk.label(0) == [(desk.text(0), "POS")]

    annotator.opens(desk.text(1))
    for name, key, then in (("NEU", "3", "NEG"), ("POS", "2", "NEU")):  # ticked, and not
        box = plain_page.locator(f"input[name={name}]").bounding_box()
        plain_page.mouse.click(box["x"] + 5, box["y"] + 5)
        assert annotator.ticked() == [name]
        annotator.types(key)
        assert annotator.ticked() == [then]


def test_a_lone_annotator_gets_a_skipped_post_last(desk_for, page, monkeypatch):
    def late(*arguments):
        time.sleep(1)  # the waiting screen finds the task before its marks are there
        send(*arguments)

    send = StudioClient.import_predictions
    monkeypatch.setattr(StudioClient, "import_predictions", late)
    desk = desk_for("jmasa", [NEW_YORK, OTHERS[0]])
    annotator = desk.annotator(page)
    annotator.sends(SKIP)
    annotator.opens(desk.text(1))
    desk.turn()
    annotator.sends()
    annotator.opens(desk.text(0))
    expect(annotator.reason).to_contain_text("It was skipped before.")
    annotator.sends(SKIP)  # the private Label Studio waits for the turn that brings it back
    desk.turn()
    annotator.opens(desk.text(0))
    assert annotator.shown() == [(6, 14, "POS")]
    annotator.sends()
    assert desk.label(0) == [("New York", "POS")]


def test_a_link_to_the_screen_keeps_our_order(desk_for, page, browser_context):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    annotator = desk.annotator(page)
    desk.suggest({"p1": post(desk.text(1))})  # it is now the surest, and so comes last
    desk.turn()
    annotator.sends()
    annotator.opens(desk.text(2))
    page.evaluate("localStorage.clear()")
    with new_page(browser_context) as newcomer:
        newcomer.goto(page.url)
        expect(newcomer.locator(".labeler-post")).to_have_text(desk.text(2))


def test_a_skipped_review_comes_last(desk_for, lead):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    first = next_task(lead, desk)
    with invited(lead) as other:
        answer(lead, first, marking("POS"))
        answer(other, first, marking("NEG"))
        desk.turn()
        review(desk.workspace, 0, dry_run=False, progress=silent)
        desk.turn()
        answer(lead, next_task(lead, desk), was_cancelled=True)
        desk.turn()
        order = []
        while task := next_task(lead, desk):
            order.append(task["data"]["post_id"])
            answer(lead, task, marking("NEU"))
        assert (order, desk.label(0)) == (["p1", "p2", "p0"], [("Lo", "NEU")])
        assert next_task(other, desk) is None


def test_an_invalid_answer_goes_back_to_its_annotator_alone(desk_for, lead):
    desk = desk_for("jmasa", [NEW_YORK, *OTHERS])
    overlapping = marking("POS", 5) + marking("NEG", 9)
    with invited(lead) as other:
        answer(other, next_task(other, desk), overlapping)
        assert [desk.turn(), desk.turn()] == [3, 0]
        assert next_task(lead, desk)["data"]["post_id"] == "p1"
        again = next_task(other, desk)
        assert 'the marks on "Loved" and "Loved New" overlap' in again["data"]["why_this_post"]
        assert [x["value"]["end"] for x in again["predictions"][0]["result"]] == [5, 9]

        # Wrong again, and then put right with Update, it need not come a third time.
        second = answer(other, again, overlapping)
        desk.turn()
        other.patch(f"/api/annotations/{second['id']}/", json={"result": marking("POS", 5)})
        assert desk.label(0) == [("Loved", "POS")]
        answer(other, next_task(other, desk))
        assert next_task(other, desk) is None


def test_a_missing_picture_is_named_and_appears_once_it_is_imported(desk_for, page, tmp_path):
    desk = desk_for("jmasa", [NEW_YORK], image="<b>a.png")
    page.set_viewport_size({"width": 1024, "height": 700})
    annotator = desk.annotator(page)
    expect(page.get_by_text("Its picture is missing: <b>a.png")).to_be_visible()
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (640, 480), "red").save(tmp_path / "pictures" / "<b>a.png")
    desk.project.import_files(desk.file, images=tmp_path / "pictures")
    desk.suggest(desk.suggested)
    desk.turn()
    page.reload()
    annotator.opens(desk.text(0))
    expect(page.locator(".labeler-picture canvas").last).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_text("Its picture is missing")).to_have_count(0)


def test_the_next_post_aims_at_a_new_quota_and_none_at_a_full_one(desk_for, lead):
    words = ["apple", "boat", "cloud", "desk", "eagle", "fern", "grape", "hill"]
    marked = [f"{x} {x}s [{x}ville{'-' if x > 'g' else '+'}]" for x in words]
    desk = desk_for("jmasa", marked, order="guided")
    answer(lead, next_task(lead, desk), marking("POS"))
    desk.turn()
    desk.project.sample_per_combo("NEG=1")
    desk.turn()
    task = next_task(lead, desk)
    assert task["data"]["post_id"] in ("p6", "p7")
    assert "NEG quota" in task["data"]["why_this_post"]
    assert task["data"]["labeler_progress"] == "1 labelled so far. The quotas lack 1 NEG."
    answer(lead, task, marking("NEG"))
    desk.turn()
    while task := next_task(lead, desk):
        assert "quota" not in str(task["data"])
        answer(lead, task)


def test_new_suggestions_reach_the_next_post_with_a_reason_that_fits(desk_for, plain_page):
    desk = desk_for("jmasa", [NEW_YORK, OTHERS[0]])
    annotator = desk.annotator(plain_page)
    expect(annotator.reason).to_contain_text("The model is unsure of its suggestion.")
    desk.suggest({"p1": post(desk.text(1))})
    assert [desk.turn(), desk.turn()] == [2, 0]
    annotator.sends()
    annotator.opens(desk.text(1))
    expect(annotator.reason).to_contain_text("The model found no aspect")
    expect(plain_page.get_by_text("If the post has no aspect, press 0.")).to_be_visible()

    # Opened from the list of tasks, the post has the annotator's own tab, and none for rankings.
    plain_page.goto(desk.address)
    plain_page.get_by_text(desk.text(0)).first.click()
    tabs = plain_page.locator(".lsf-annotation-button")
    expect(tabs).to_have_count(3)
    expect(tabs.filter(visible=True)).to_have_count(1)


def test_an_earlier_releases_project_gets_the_new_screen(desk_for, lead, plain_page):
    old = Path(__file__).with_name("masc-0.3.0.xml").read_text("utf-8")
    made = lead.post("/api/projects/", json={"title": "Old", "label_config": old}).json()
    data = {"text": "Oslo in May", "image": "", "context": "", "why_this_post": ""}
    task = {"data": data, "annotations": [{"result": marking("NEG", 4)}]}
    lead.post(f"/api/projects/{made['id']}/import", json=[task]).raise_for_status()
    desk = desk_for("masc", [TWO], adopt=made["id"])
    assert [x.aspects[0].sentiment for x in desk.project.posts() if x.aspects] == ["NEG"]
    assert desk.annotator(plain_page).shown() == [(5, 9, "POS"), (19, 24, "NEG")]

    path = f"/api/projects/{made['id']}/"
    edited = lead.get(path).json()["label_config"].replace("spam", "an advert")
    lead.patch(path, json={"label_config": edited}).raise_for_status()
    desk.turn()
    assert "an advert" in lead.get(path).json()["label_config"]


PER_REGION = """<View><Labels name="what" toName="t"><Label value="Thing"/></Labels>
    <View className="labeler-post"><Text name="t" value="$text"/></View>
    <Choices name="feeling" toName="t" perRegion="true"><Choice value="Positive" hotkey="a"/>
    <Choice value="Neutral" hotkey="s"/><Choice value="Negative" hotkey="d"/></Choices></View>"""


def test_an_adopted_project_with_a_choice_per_region(desk_for, lead, plain_page, caplog):
    made = lead.post("/api/projects/", json={"title": "Theirs", "label_config": PER_REGION}).json()
    desk = desk_for("jmasa", [TWO, NEW_YORK], adopt=made["id"])
    annotator = desk.annotator(plain_page)
    annotator.click_mark(1)
    expect(plain_page.locator("input:checked[name=Negative]")).to_have_count(1)
    annotator.types("s")
    annotator.sends()
    assert desk.label(0) == [("Oslo", "POS"), ("Leeds", "NEU")]

    # Its config has no place for a reason, so `review` says what to add.
    annotator.opens(desk.text(1))
    annotator.types("1")
    annotator.select("spring")
    annotator.sends()
    [finding] = desk.project.review(size=0)
    assert '"spring" has no sentiment' in finding.reason
    assert 'value="$why_this_post"' in caplog.text
