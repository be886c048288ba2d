"""A person at the labelling screen, or at Label Studio's API."""

import re
import uuid
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect

from labeler import Sentiment
from labeler.studio.launcher import Login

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


def marking(label, end=2):
    """A result that marks the start of the text."""
    value = {"start": 0, "end": end, "labels": [label]}
    return [{"from_name": "aspect", "to_name": "text", "type": "labels", "value": value}]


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
    def __init__(self, page, address, email, password):
        self.page = page
        self.post = page.locator(".labeler-post")
        self.marks = self.post.locator(".htx-highlight")
        page.goto(address)
        page.fill("#email", email)
        page.fill("#password", password)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Label All Tasks").click()

    def sees(self, post, prediction, unjudged="Aspect"):
        expect(self.post).to_have_text(post.text, timeout=60_000)
        spans = [post.text[each.start : each.end] for each in prediction.aspects]
        expect(self.marks).to_have_text(spans)
        shown = [mark.get_attribute("data-label").split(":")[-1] for mark in self.marks.all()]
        assert shown == [each.sentiment or unjudged for each in prediction.aspects]

    def relabel(self, index, sentiment):
        self.marks.nth(index).click()
        self.set_selected(index, sentiment)

    def set_selected(self, index, sentiment):
        expect(self.page.locator(".lsf-label_selected")).to_have_count(1)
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
        offsets = [len(text[:edge].encode("utf-16-le")) // 2 for edge in (aspect.start, aspect.end)]
        start, end = self.post.evaluate(EDGES, offsets)
        self.page.mouse.move(start[0] + 1, start[1])
        self.page.mouse.down()
        self.page.mouse.move(end[0] - 1, end[1], steps=5)
        self.page.mouse.up()
        expect(self.marks.first).to_have_text(text[aspect.start : aspect.end])

    def press(self, button):
        text = self.post.inner_text()
        self.page.get_by_role("button", name=button).click()
        expect(self.post).not_to_have_text(text, timeout=60_000)
