"""MATE, MASC and sentence projects in Label Studio and Chromium. `test_whole_loop` has JMASA."""

import pytest
from annotator import KEYS, LOGIN, Annotator
from playwright.sync_api import expect
from support import LABELLED, SENTENCES, record, wait_for, write_jsonl

from labeler import Aspect, Sentiment
from labeler.core.predictions import PredictedAspect, Prediction

pytestmark = pytest.mark.integration

OPEN = [
    record("love [Oslo+] but hate [Leeds-] today", id="train", split="train"),
    record("😍 off to [Rome+] and [New York-]", id="dev", split="dev"),
]


@pytest.fixture
def annotator_for(project, url, page, tmp_path, monkeypatch):
    def start(task, labelled=LABELLED):
        monkeypatch.setenv("LABELER_TASK", task)
        monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)
        project.import_files(write_jsonl(tmp_path / "a.jsonl", labelled), split="train")
        project.import_files(write_jsonl(tmp_path / "b.jsonl", OPEN), unlabelled=True)
        project.retrain()
        address = project.connect(url)
        project.sync()
        return Annotator(page, address, LOGIN.email, LOGIN.password)

    return start


def label_of(project, post):
    return wait_for(lambda: project.sync() and project.posts([post.id])[0].aspects)


def test_mate(project, annotator_for):
    annotator = annotator_for("mate")
    [(post, suggested)] = project.predict(project.posts(["train"]))
    annotator.sees(post, suggested)
    longer = Aspect(0, 9, None)
    annotator.redraw_first_mark(post.text, longer)
    annotator.press("Submit current annotation")
    assert label_of(project, post) == (longer, *suggested.likeliest[1:])
    assert project.retrain(quick=True).model.labels == len(LABELLED) + 1


@pytest.mark.usefixtures("brief_training")
def test_masc(project, annotator_for, page):
    annotator = annotator_for("masc")
    (post, suggested), (blind, _) = project.predict(project.posts(["train", "dev"]))
    annotator.sees(post, suggested)
    annotator.relabel(0, Sentiment.NEU)
    annotator.press("Submit current annotation")
    assert label_of(project, post) == (Aspect(5, 9, Sentiment.NEU), suggested.likeliest[1])

    # A dev post has its spans but no suggestion, and cannot be submitted half done.
    bare = Prediction(tuple(PredictedAspect(*span, {}) for span in blind.spans))
    annotator.sees(blind, bare, unjudged="Undecided")
    annotator.relabel(0, Sentiment.POS)
    expect(page.get_by_text("Give every mark a sentiment")).to_be_visible()
    annotator.types("Control+Enter")
    annotator.relabel(1, Sentiment.NEG)
    expect(page.get_by_text("Give every mark a sentiment")).to_be_hidden()
    page.get_by_role("button", name="Submit current annotation").click()
    assert label_of(project, blind) == (Aspect(9, 13, Sentiment.POS), Aspect(18, 26, Sentiment.NEG))
    assert project.retrain(quick=True).model.labels == len(LABELLED) + 1


@pytest.mark.usefixtures("brief_training")
def test_sentence(project, annotator_for, page):
    annotator = annotator_for("sentence", SENTENCES)
    (post, suggested), (blind, _) = project.predict(project.posts(["train", "dev"]))
    checked = page.locator(".labeler-work input:checked")
    expect(annotator.post).to_have_text(post.text)
    expect(checked).to_have_attribute("name", suggested.combination)
    other = next(each for each in Sentiment if each != suggested.combination)
    page.keyboard.press(KEYS[other])
    expect(checked).to_have_attribute("name", other)
    annotator.press("Submit current annotation")
    assert label_of(project, post) == post.with_sentiment(other).aspects

    expect(annotator.post).to_have_text(blind.text)
    expect(checked).to_have_count(0)
    page.keyboard.press("3")
    expect(checked).to_have_attribute("name", "NEG")
    page.get_by_role("button", name="Submit current annotation").click()
    assert label_of(project, blind) == blind.with_sentiment(Sentiment.NEG).aspects
