"""A vision-language model behind an OpenAI-compatible endpoint."""

import base64
import os
from collections.abc import Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any
from urllib.parse import urlsplit

import openai

from labeler.backends.inputs import Request
from labeler.core.errors import EndpointError, LabelerError
from labeler.pictures.decode import as_jpeg, open_picture
from labeler.settings import LOOPBACK_NAMES, ContextSettings

KEY_VARIABLE = "LABELER_CONTEXT_API_KEY"
_ABOUT_ONE_REQUEST = (400, 413, 422)
_QUOTED_CHARACTERS = 200
_LONGEST_WAIT_SECONDS = 60


class Endpoint:
    """The client retries time-outs, 429 and 5xx, and waits as long as Retry-After says."""

    def __init__(self, settings: ContextSettings) -> None:
        self._settings = settings
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise LabelerError(f"{KEY_VARIABLE} holds characters that no key has. Copy it again.")
        self._failure: EndpointError | None = None

    def write(self, requests: Sequence[Request], max_tokens: int) -> list[str | EndpointError]:
        """One answer or failure per request, so that no answer is lost to another's failure."""
        settings = self._settings
        self._failure = None
        client = openai.OpenAI(
            base_url=settings.url,
            # Left to themselves, these three would send the user's OpenAI account to any host.
            api_key=self._key or "none",
            organization="",
            project="",
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
            # Posts go to the address that the user gave, and to no other.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=urlsplit(settings.url).hostname not in LOOPBACK_NAMES,
                event_hooks={"response": [_give_up_on_long_waits]},
            ),
        )
        # Unlike an executor's, this pool's threads do not hold up Ctrl-C.
        with client, ThreadPool(settings.concurrency) as pool:
            return pool.map(partial(self._answer, client, max_tokens), requests, chunksize=1)

    def _answer(
        self, client: openai.OpenAI, max_tokens: int, request: Request
    ) -> str | EndpointError:
        if self._failure is not None:
            return self._failure
        try:
            reply = client.chat.completions.create(
                model=self._settings.generator,
                messages=[{"role": "user", "content": _content(request)}],
                max_tokens=max_tokens,
                temperature=0,
            )
            text = (reply.choices[0].message.content or "").strip()
        except openai.APIStatusError as error:
            said = error.response.text.replace(self._key or "\0", "…")[:_QUOTED_CHARACTERS]
            is_lasting = error.status_code not in _ABOUT_ONE_REQUEST
            return self._failed(f"answered HTTP {error.status_code}: {said}", is_lasting)
        except openai.APITimeoutError:
            return self._failed("took longer than context.timeout_seconds", True)
        except openai.APIConnectionError:
            return self._failed("cannot be reached", True)
        except (AttributeError, IndexError, TypeError, ValueError):
            return self._failed("did not answer with a chat completion", True)
        return text or self._failed("wrote nothing within context.max_tokens", False)

    def _failed(self, problem: str, is_lasting: bool) -> EndpointError:
        failure = EndpointError(
            f"The endpoint {self._settings.url} {problem.strip().rstrip('.')}. Check it, the "
            f"[context] settings and {KEY_VARIABLE}.",
            is_lasting,
        )
        if is_lasting:
            self._failure = failure
        return failure


def _give_up_on_long_waits(response: Any) -> None:
    """Told to wait for more than a minute, the client would instead try again at once."""
    wait = response.headers.get("retry-after", "")
    if wait.isdecimal() and int(wait) > _LONGEST_WAIT_SECONDS:
        response.headers["x-should-retry"] = "false"


def _content(request: Request) -> Any:
    picture = open_picture(request.picture_path) if request.picture_path else None
    if picture is None:
        return request.prompt
    url = "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture)).decode()
    return [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": request.prompt},
    ]
