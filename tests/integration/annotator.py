"""A person at the labelling screen, or at Label Studio's API."""

import re
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
from playwright.sync_api import expect

from labeler import Sentiment
from labeler.studio.launcher import Login

expect.set_options(timeout=30_000)

LOGIN = Login("lead@example.com", "a-password-for-tests", "0123456789" * 4)
KEYS = {Sentiment.POS: "1", Sentiment.NEU: "2", Sentiment.NEG: "3", None: "1"}

# Where two UTF-16 offsets of the post are on the screen.
EDGES = """(post, [start, end]) => {
    const point = (offset, side) => {
        const walker = document.createTreeWalker(post, NodeFilter.SHOW_TEXT);
        while (walker.nextNode().length <= offset) offset -= walker.currentNode.length;
        const range = document.createRange();
        range.setStart(walker.currentNode, offset);
        range.setEnd(walker.currentNode, offset + 1);
        const box = range.getBoundingClientRect();
        return [box[side], (box.top + box.bottom) / 2];
    };
    return [point(start, "left"), point(end - 1, "right")];
}"""

# The marks on screen, as [start, end, label] in code points. A mark may be in several pieces.
MARKS = """post => {
    const marks = {};
    for (const piece of post.querySelectorAll(".htx-highlight")) {
        if (!piece.checkVisibility()) continue;
        const before = document.createRange();
        before.setStart(post, 0);
        before.setEndBefore(piece);
        const breaks = before.cloneContents().querySelectorAll("br").length;
        const start = [...before.toString()].length + breaks;
        const mark = (marks[piece.classList[1]] ??= [start]);
        mark[1] = start + [...piece.textContent].length;
        if (piece.dataset.label) mark[2] = getComputedStyle(piece, "::after").content.slice(1, -1);
    }
    return Object.values(marks);
}"""
NEXT_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def marking(label, end=2):
    """A result that marks the start of the text."""
    value = {"start": 0, "end": end, "labels": [label]}
    return [{"from_name": "aspect", "to_name": "text", "type": "labels", "value": value}]


def is_annotation(response):
    path = urlsplit(response.url).path
    return response.request.method != "GET" and re.search(r"/annotations(/\d+)?/?$", path)


def api_client(url, token=None):
    headers = {"Authorization": f"Token {token}"} if token else {}
    return httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=120)


@contextmanager
def invited(lead):
    """The client of someone new, who signed up by the lead's invitation."""
    with api_client(lead.base_url) as person:
        invitation = f"/user/signup/?token={lead.get('/api/invite').json()['token']}"
        person.get(invitation)
        form = {"email": f"{uuid.uuid4().hex}@example.com", "password": LOGIN.password}
        form |= {"csrfmiddlewaretoken": person.cookies["csrftoken"], "how_find_us": "Other"}
        assert person.post(invitation, data=form).is_redirect
        person.headers["X-CSRFToken"] = person.cookies["csrftoken"]
        yield person


class Annotator:
    def __init__(self, page, address, email, password, *, by_the_list=False):
        """The list of tasks is slow to draw, so only `by_the_list` goes there first."""
        self.page = page
        self.post = page.locator(".labeler-post")
        self.marks = self.post.locator(".htx-highlight")
        self.reason = page.locator(".labeler-why")
        if not by_the_list:  # do what the list's button would
            page.add_init_script('localStorage["dm:labelstream:mode"] = "all"')
        page.goto(address if by_the_list else f"{address}?labeling=1")
        if "/login" in page.url:
            page.fill("#email", email)
            page.fill("#password", password)
            page.keyboard.press("Enter")
        if by_the_list:
            page.get_by_role("button", name="Label All Tasks").click()

    def sees(self, post, prediction, unjudged="Aspect"):
        expect(self.post).to_have_text(post.text, timeout=60_000)
        spans = [post.text[each.start : each.end] for each in prediction.aspects]
        expect(self.marks).to_have_text(spans)
        shown = [mark.get_attribute("data-label").split(":")[-1] for mark in self.marks.all()]
        assert shown == [each.sentiment or unjudged for each in prediction.aspects]

    def relabel(self, index, sentiment):
        self.marks.nth(index).click()
        expect(self.marks.nth(index)).to_have_class(re.compile("__active"))
        self.settle()
        self.page.keyboard.press(KEYS[sentiment])
        expect(self.marks.nth(index)).to_have_attribute("data-label", re.compile(sentiment))

    def redraw_first_mark(self, text, aspect):
        # The editor acts on each input a moment later, so wait for each to show.
        chosen, marks = self.page.locator(".lsf-label_selected"), self.marks.count()
        self.marks.first.click()
        expect(chosen).to_have_count(1)
        self.page.keyboard.press("Backspace")
        expect(self.marks).to_have_count(marks - 1)
        expect(chosen).to_have_count(0)
        self.page.keyboard.press(KEYS[aspect.sentiment])
        expect(chosen).to_contain_text(aspect.sentiment or "Aspect")
        self.drag(text, aspect.start, aspect.end)
        expect(self.marks.first).to_have_text(text[aspect.start : aspect.end])

    def drag(self, text, start, end):
        before = (text[:edge].replace("\n", "") for edge in (start, end))
        first, last = self.post.evaluate(EDGES, [len(x.encode("utf-16-le")) // 2 for x in before])
        self.page.mouse.move(first[0] + 1, first[1])
        self.page.mouse.down()
        self.page.mouse.move(last[0] - 1, last[1], steps=3)
        self.page.mouse.up()
        self.settle()

    def select(self, words):
        text = self.post.text_content()
        self.drag(text, text.index(words), text.index(words) + len(words))

    def click_mark(self, index):
        """On its first letter, since a mark that wraps has its middle elsewhere."""
        box = self.marks.nth(index).evaluate("mark => mark.getClientRects()[0].toJSON()")
        self.page.mouse.click(box["x"] + min(9, box["width"] / 2), box["y"] + box["height"] / 2)
        self.settle()

    def types(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def settle(self):
        """The editor acts on an input a moment later."""
        self.page.evaluate(NEXT_FRAMES)

    def shown(self):
        return sorted(map(tuple, self.post.evaluate(MARKS)))

    def names(self):
        """Each mark's words, and what is written on it."""
        text = self.post.text_content()
        return [(text[start:end], name) for start, end, name in self.shown()]

    def topic(self, category):
        heading = self.page.get_by_text(category, exact=True)
        return self.page.locator(".labeler-topic").filter(has=heading)

    def answers(self, category, label):
        """Tick an aspect that no words name."""
        self.topic(category).hover()
        self.topic(category).locator(f"label:has(input[name='{label}']):visible").first.click()
        self.page.mouse.move(0, 0)
        self.settle()

    def ticked(self):
        return [x.get_attribute("name") for x in self.page.locator(".labeler-work :checked").all()]

    def opens(self, text):
        expect(self.post).to_have_text(text.replace("\n", ""), timeout=60_000)
        # Label Studio ignores a Submit that comes just after another.
        self.page.wait_for_function("!Htx.isLoading && !Htx.isSubmitting")
        self.settle()

    def sends(self, key="Control+Enter"):
        """Submit or skip, and wait until Label Studio has it."""
        with self.page.expect_response(is_annotation) as reply:
            self.page.keyboard.press(key)
        assert reply.value.ok

    def press(self, button):
        text = self.post.inner_text()
        self.page.get_by_role("button", name=button).click()
        expect(self.post).not_to_have_text(text, timeout=60_000)
