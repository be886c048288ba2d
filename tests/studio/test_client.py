import httpx
import pytest

from labeler.core.errors import StudioError
from labeler.studio.client import StudioClient


def test_a_call_that_fails_is_not_sent_again(monkeypatch):
    sent = []

    def failing(transport, request):
        sent.append(request.url.path)
        return httpx.Response(502, json={})

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", failing)
    with pytest.raises(StudioError):
        StudioClient("http://127.0.0.1:1", "a" * 40).create_project("Reviews", "<View/>")
    assert sent == ["/api/projects/"]
