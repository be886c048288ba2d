"""Contexts on the labelling screen."""

import json

import pytest
from annotator import LOGIN, Annotator
from label_studio_sdk import LabelStudio
from mock_endpoint import completion
from playwright.sync_api import expect
from support import pool, wait_for, write_jsonl

pytestmark = pytest.mark.integration

MARKUP = '<b>Oslo</b> is <img src=x onerror="window.ran = 1"> **big** &amp; $text.'


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", LOGIN.token)


def test_a_context_reaches_an_imported_task_once_its_endpoint_is_back(
    trained, url, page, endpoint, start, tmp_path
):
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(4)))
    address = trained.connect(url)
    endpoint.answer = lambda _: (503, {}, {"Retry-After": "0.01"})
    serve = start(trained.folder, "serve", LABELER_LOOP__POLL_SECONDS="1")
    serve.printed("ML backend")

    # While it is down, labels and the queue go on.
    annotator = Annotator(page, address, LOGIN.email, LOGIN.password)
    heading = page.get_by_text("Background (generated, may be wrong)")
    expect(annotator.post).to_be_visible()
    expect(heading).to_be_hidden()
    [problem] = wait_for(lambda: trained.status().running.problems)
    assert "HTTP 503" in problem
    labelled = trained.status().labelled
    annotator.press("Submit current annotation")
    wait_for(lambda: trained.status().labelled == labelled + 1)
    assert serve.interrupt() == 0

    endpoint.answer = lambda _: completion(MARKUP)
    start(trained.folder, "serve", LABELER_LOOP__POLL_SECONDS="1").printed("ML backend")
    sdk = LabelStudio(base_url=url, api_key=LOGIN.token)

    def shown():
        return [task.data["context"] for task in sdk.tasks.list(project=address.split("/")[-2])]

    wait_for(lambda: shown().count(MARKUP) == 3)
    assert len(shown()) == 4
    annotator.press("Submit current annotation")
    panel = page.locator(".labeler-note").filter(has=heading)
    expect(panel.get_by_text(MARKUP, exact=True)).to_be_visible()
    assert (panel.locator("b, img, strong").count(), page.evaluate("window.ran")) == (0, None)
    assert trained.status().running.problems == []


def test_a_context_from_the_local_model_is_on_screen(trained, url, page, tmp_path, monkeypatch):
    monkeypatch.setenv("LABELER_CONTEXT__ALPHA", "1")
    monkeypatch.setenv("LABELER_CONTEXT__SHOW_LOCAL", "true")
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", pool(1)))
    address = trained.connect(url)
    trained.sync()
    assert trained.generate_contexts().generated == 1
    trained.sync()
    trained.export_contexts(tmp_path / "contexts.jsonl")
    written = json.loads((tmp_path / "contexts.jsonl").read_text("utf-8"))["context"]
    Annotator(page, address, LOGIN.email, LOGIN.password)
    assert written.strip()
    expect(page.locator(".labeler-note:visible").last).to_contain_text(written, timeout=60_000)


def test_by_default_a_hard_post_shows_other_posts_and_nothing_generated(
    trained, url, page, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELER_CONTEXT__ALPHA", "1")
    rows = [{"id": "hard", "text": "we love Oslo 12", "split": "train"}]
    rows += [{"id": "held", "text": "a secret about Oslo", "split": "test"}]
    trained.import_files(write_jsonl(tmp_path / "pool.jsonl", rows))
    address = trained.connect(url)
    trained.sync()
    assert trained.generate_contexts().generated >= 1
    trained.sync()
    trained.export_contexts(tmp_path / "contexts.jsonl")
    written = [json.loads(x)["context"].strip() for x in (tmp_path / "contexts.jsonl").open()]

    Annotator(page, address, LOGIN.email, LOGIN.password).opens(rows[0]["text"])
    panel = page.locator(".labeler-others")
    expect(panel.get_by_text("What other posts in the pool say")).to_be_visible()
    quotes = panel.locator(".labeler-prose").inner_text().splitlines()
    texts = {each.text for each in trained.posts() if each.id.startswith("labelled")}
    assert quotes
    assert all("Oslo" in each and each.strip("“”") in texts for each in quotes)
    expect(page.get_by_text("Background (generated, may be wrong)")).to_be_hidden()
    sdk = LabelStudio(base_url=url, api_key=LOGIN.token)
    assert all(written)
    assert not any(task.data["context"] for task in sdk.tasks.list(project=address.split("/")[-2]))


def test_a_teams_own_context_field_is_left_alone(trained, url, endpoint):
    config = """<View><Text name="about" value="$context"/><Text name="t" value="$text"/>
    <Labels name="l" toName="t"><Label value="POS"/><Label value="NEU"/><Label value="NEG"/>
    </Labels></View>"""
    sdk = LabelStudio(base_url=url, api_key=LOGIN.token)
    theirs = sdk.projects.create(title="Theirs", label_config=config).id
    sdk.tasks.create(project=theirs, data={"text": "we see Oslo", "context": "The thread"})
    trained.connect(url, project_id=theirs)
    assert trained.generate_contexts().generated == 1
    trained.sync()
    assert [task.data["context"] for task in sdk.tasks.list(project=theirs)] == ["The thread"]
