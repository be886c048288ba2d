"""Contexts from an OpenAI-compatible endpoint, and its failures."""

import base64
import io
import json
import threading
import time

import pytest
from mock_endpoint import completion, mock_endpoint
from PIL import Image
from support import pool, write_jsonl

KEY_VARIABLE = "LABELER_CONTEXT_API_KEY"
POSTS = 10


@pytest.fixture(autouse=True)
def posts(trained, endpoint, tmp_path):
    Image.new("RGB", (2000, 1000), "red").save(tmp_path / "a.png")
    rows = pool(POSTS)
    trained.import_files(
        write_jsonl(tmp_path / "a.jsonl", [rows[0] | {"image": "a.png"}, *rows[1:]])
    )
    return rows


def stored(cli):
    return len(cli("context", "export").out.splitlines())


def test_the_request_has_the_post_its_picture_and_only_our_key(cli, endpoint, posts, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "our-key")
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    assert cli("context", "--json").json["generated"] == POSTS
    [request] = (each for each in endpoint.requests if each.text == posts[0]["text"])
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "remote-model")
    assert request.headers["Authorization"] == "Bearer our-key"
    assert "private" not in str(request.headers)
    url = request.body["messages"][0]["content"][0]["image_url"]["url"]
    assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == (640, 320)


def test_requests_run_side_by_side_up_to_the_setting(cli, endpoint, monkeypatch):
    monkeypatch.setenv("LABELER_CONTEXT__CONCURRENCY", "2")
    pair = threading.Barrier(2, timeout=20)
    endpoint.answer = lambda _: (pair.wait(), completion("Text."))[1]
    assert (cli("context", "--json").json["generated"], endpoint.most_at_once) == (POSTS, 2)


def test_429_is_retried_after_the_wait_that_it_names(cli, endpoint, posts):
    refusals = [(429, {}, {"Retry-After": "1.2"}), (503, {}, {"Retry-After": "0.01"})]
    text = posts[3]["text"]
    endpoint.answer = lambda x: refusals.pop(0) if x == text and refusals else completion("Text.")
    assert cli("context", "--json").json["generated"] == POSTS
    first, second, _ = (each.time for each in endpoint.requests if each.text == text)
    assert second - first >= 1.2


def test_a_long_wait_ends_the_run_without_another_try(cli, endpoint, monkeypatch):
    monkeypatch.setenv("LABELER_CONTEXT__CONCURRENCY", "1")
    endpoint.answer = lambda _: (429, {}, {"Retry-After": "3600"})
    assert "HTTP 429" in cli("context").err
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda: (500, {"error": "out of memory"}, {}), "out of memory"),
        (lambda: (401, {"error": "our-key is wrong"}, {}), "HTTP 401"),
        (lambda: (200, "<html>", {"Content-Type": "text/html"}), "chat completion"),
        (lambda: (200, "{", {}), "chat completion"),
        (lambda: (200, {"choices": []}, {}), "chat completion"),
        (lambda: time.sleep(4) or completion("Late."), "context.timeout_seconds"),
    ],
)
def test_a_failure_is_named_and_earlier_answers_are_kept(
    cli, endpoint, monkeypatch, failure, message
):
    monkeypatch.setenv(KEY_VARIABLE, "our-key")
    for name, value in {"CONCURRENCY": 1, "RETRIES": 0, "TIMEOUT_SECONDS": 2}.items():
        monkeypatch.setenv(f"LABELER_CONTEXT__{name}", str(value))
    endpoint.answer = lambda _: failure() if len(endpoint.requests) == 7 else completion("Text.")
    result = cli("context")
    assert (result.code, message in result.err, "our-key" in result.err) == (1, True, False)
    assert stored(cli) == 6
    assert cli("context", "--json").json["generated"] == POSTS - 6


@pytest.mark.parametrize("refusal", [(400, {"error": "filtered"}, {}), completion(None)])
def test_one_refused_post_holds_up_no_other(cli, endpoint, posts, refusal):
    endpoint.answer = lambda text: refusal if text == posts[2]["text"] else completion("Text.")
    result = cli("context", "--json")
    assert (result.json["generated"], result.json["missing"]) == (POSTS - 1, 1)
    assert "got no context: 1" in result.err


def test_an_endpoint_that_refuses_everything_is_not_asked_about_everything(
    cli, endpoint, monkeypatch
):
    monkeypatch.setenv("LABELER_CONTEXT__CONCURRENCY", "1")
    endpoint.answer = lambda _: (400, {"error": "no such model"}, {})
    assert "no such model" in cli("context").err
    assert len(endpoint.requests) < POSTS


def test_a_redirect_is_not_followed(cli, endpoint):
    with mock_endpoint() as other:
        endpoint.answer = lambda _: (307, {}, {"Location": f"{other.url}/chat/completions"})
        assert "HTTP 307" in cli("context").err
        assert other.requests == []


def test_an_endpoint_that_is_down_stops_nothing_else(cli, monkeypatch):
    with mock_endpoint() as closed:
        monkeypatch.setenv("LABELER_CONTEXT__URL", closed.url)
    monkeypatch.setenv("LABELER_CONTEXT__RETRIES", "0")
    assert "cannot be reached" in cli("context").err
    assert len(cli("sample", "--size", "3", "--json").json) == 3
    assert cli("retrain", "--quick").code == 0


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@localhost/v1", "http://a:b/"])
def test_a_bad_address_is_refused_without_being_repeated(cli, monkeypatch, url):
    monkeypatch.setenv("LABELER_CONTEXT__URL", url)
    error = cli("status").err
    assert ("context.url" in error, "secret" in error) == (True, False)


def contexts(cli):
    assert cli("context", "--json").json["generated"] == POSTS
    return {json.loads(line)["context"] for line in cli("context", "export").out.splitlines()}


@pytest.mark.parametrize(
    "content",
    [
        "<think>Let me see.</think>\nOslo is cold.",
        "Let me see.\n</think>Oslo is cold.",
        [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Oslo is cold."}],
    ],
)
def test_only_the_answer_is_stored(cli, endpoint, content):
    endpoint.answer = lambda _: completion(content)
    assert contexts(cli) == {"Oslo is cold."}


@pytest.mark.parametrize("cut_short", [{"content": "<think>Let me"}, {"reasoning": "Let me"}])
def test_a_model_that_thinks_gets_room_for_it(cli, endpoint, monkeypatch, cut_short):
    def answer(_):
        if endpoint.requests[-1].body["max_tokens"] > 1000:
            return completion("Oslo is cold.")
        return 200, {"choices": [{"message": cut_short, "finish_reason": "length"}]}, {}

    monkeypatch.setenv("LABELER_CONTEXT__CONCURRENCY", "1")
    endpoint.answer = answer
    assert contexts(cli) == {"Oslo is cold."}
    assert len(endpoint.requests) == POSTS + 1


def test_parameters_that_a_reasoning_model_refuses_are_not_sent_again(cli, endpoint, monkeypatch):
    def answer(_):
        body = endpoint.requests[-1].body
        if "max_tokens" in body:
            return 400, {"error": "No 'max_tokens' here. Use 'max_completion_tokens'."}, {}
        if "temperature" in body:
            return 400, {"error": "'temperature' cannot be 0 with this model."}, {}
        return completion("Oslo is cold." if body["max_completion_tokens"] > 1000 else "")

    monkeypatch.setenv("LABELER_CONTEXT__CONCURRENCY", "1")
    endpoint.answer = answer
    assert contexts(cli) == {"Oslo is cold."}
    assert len(endpoint.requests) == POSTS + 2
