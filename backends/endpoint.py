"""A chat model behind an OpenAI-compatible endpoint. Contexts and the LLM teacher both use it."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from labeler.core.errors import EndpointError, LabelerError
from labeler.pictures.decode import as_jpeg, open_picture
from labeler.settings import LOOPBACK_NAMES, EndpointSettings

_ABOUT_ONE_REQUEST = (400, 413, 422)
_QUOTED_CHARACTERS = 200
_LONGEST_WAIT_SECONDS = 60
_THINKING_TOKENS = 4096
# Some servers leave out the opening tag, and a reply that was cut short lacks the closing one.
_THOUGHTS = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)

Message = Mapping[str, Any]


class Chat(NamedTuple):
    messages: Sequence[Message]
    max_tokens: int
    """For the answer itself. A model that thinks first is given more."""
    schema: Mapping[str, Any] | None = None
    """The JSON schema that the answer should follow, where the server can enforce one."""


class Reply(NamedTuple):
    text: str
    """Without the model's thinking. It is empty if the model declined to answer."""
    input_tokens: int
    output_tokens: int


class Endpoint:
    """`section` names the settings, in messages and in the variable that holds the key.

    Servers differ in the parameters that they take. One that a server refuses is replaced or left
    out from then on. The client retries time-outs, 429 and 5xx, and heeds Retry-After.
    """

    def __init__(self, section: str, settings: EndpointSettings, model: str) -> None:
        self._section = section
        self._settings = settings
        self._model = model
        self._variable = f"LABELER_{section.upper()}_API_KEY"
        self._key = os.environ.get(self._variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise LabelerError(f"{self._variable} holds characters that no key has. Copy it again.")
        self._refused: set[str] = set()
        self._thinks = False
        self._failure: EndpointError | None = None

    def ask(self, chats: Sequence[Chat]) -> list[Reply | EndpointError]:
        """One reply or failure per chat, so that no reply is lost to another's failure."""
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
        # Unlike an executor's, these threads do not hold up Ctrl-C.
        with client, ThreadPool(settings.concurrency) as threads:
            return threads.map(partial(self._reply_or_failure, client), chats, chunksize=1)

    def _reply_or_failure(self, client: openai.OpenAI, chat: Chat) -> Reply | EndpointError:
        if self._failure is not None:
            return self._failure
        try:
            return self._reply(client, chat)
        except openai.APIStatusError as error:
            said = error.response.text.replace(self._key or "\0", "…")[:_QUOTED_CHARACTERS]
            is_lasting = error.status_code not in _ABOUT_ONE_REQUEST
            return self.failure(f"answered HTTP {error.status_code}: {said}", is_lasting)
        except openai.APITimeoutError:
            return self.failure(f"took longer than {self._section}.timeout_seconds", True)
        except openai.APIConnectionError:
            return self.failure("cannot be reached", True)
        except AttributeError, LookupError, TypeError, ValueError:
            return self.failure("did not answer with a chat completion", True)

    def _reply(self, client: openai.OpenAI, chat: Chat) -> Reply:
        had_room = self._thinks
        options = self._options(chat)
        try:
            messages: Any = chat.messages
            answer = client.chat.completions.create(model=self._model, messages=messages, **options)
        except openai.APIStatusError as error:
            named = {name for name in options if name in error.response.text}
            # A prompt that is too long for the model is also blamed on the limit of tokens.
            if "max_completion_tokens" not in error.response.text or "max_tokens" not in named:
                named -= {"max_tokens", "max_completion_tokens"}
            if error.status_code not in _ABOUT_ONE_REQUEST or not named:
                raise
            self._refused |= named
            self._thinks |= "max_tokens" in named  # only reasoning models want the other name
            return self._reply(client, chat)

        choice, usage = answer.choices[0], answer.usage
        written = _text_of(choice.message.content)
        text = _THOUGHTS.sub("", written).strip()
        reply = Reply(
            text, (usage and usage.prompt_tokens) or 0, (usage and usage.completion_tokens) or 0
        )
        thoughts = (
            getattr(choice.message, name, None) for name in ("reasoning", "reasoning_content")
        )
        has_thought = not text or text != written.strip() or any(thoughts)
        if choice.finish_reason == "length" and has_thought and not had_room:
            self._thinks = True
            text, read, wrote = self._reply(client, chat)
            return Reply(text, reply.input_tokens + read, reply.output_tokens + wrote)
        return reply

    def _options(self, chat: Chat) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        options: dict[str, Any] = {
            limit: chat.max_tokens + _THINKING_TOKENS * self._thinks,
            "temperature": 0,
        }
        if chat.schema:
            wanted = {"name": "answer", "schema": chat.schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": wanted}
        return {name: value for name, value in options.items() if name not in self._refused}

    def failure(self, problem: str, is_lasting: bool) -> EndpointError:
        """After a lasting one, the chats that are still waiting are not sent."""
        failure = EndpointError(
            f"The endpoint {self._settings.url} {problem.strip().rstrip('.')}. Check it, the "
            f"[{self._section}] settings and {self._variable}.",
            is_lasting,
        )
        if is_lasting:
            self._failure = failure
        return failure


def user_message(prompt: str, picture_path: str | None = None) -> Message:
    picture = open_picture(picture_path) if picture_path else None
    if picture is None:
        return {"role": "user", "content": prompt}
    url = "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture)).decode()
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": prompt}]
    return {"role": "user", "content": parts}


def _text_of(content: Any) -> str:
    """Some servers send a list of parts, with the model's thinking as a part of another type."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _give_up_on_long_waits(response: Any) -> None:
    """Told to wait for more than a minute, the client would instead try again at once."""
    wait = response.headers.get("retry-after", "")
    if wait.isdecimal() and int(wait) > _LONGEST_WAIT_SECONDS:
        response.headers["x-should-retry"] = "false"
