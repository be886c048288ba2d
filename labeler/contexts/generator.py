"""Having the vision-language model write contexts, and draft templates for them."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from labeler.backends.inputs import Request
from labeler.contexts.templates import Template, own_template_path, template_named
from labeler.core.contexts import Context, finished, request_about
from labeler.core.errors import EndpointError, LabelerError
from labeler.core.posts import Post
from labeler.core.progress import Progress, silent
from labeler.models.workers import Model, workers_for
from labeler.store import contexts, posts
from labeler.store.database import chunks
from labeler.studio.access import picture_fetcher
from labeler.workspace import Workspace, replacing

if TYPE_CHECKING:
    from labeler.backends.endpoint import Endpoint

logger = logging.getLogger(__name__)

LOCK = "context-run"
_NAME = re.compile(r"\w[\w-]{0,63}")
_BATCH_POSTS = 16
_DRAFT_TOKENS = 96
_DRAFT_REQUEST = (
    "Each line below asks for the background that helps to understand a social media post.\n"
    "{examples}\nWrite one more such line, for posts about {domain}. Give only that line."
)


class ContextWriter:
    """It loads its model only when there is something to write."""

    def __init__(self, workspace: Workspace, progress: Progress = silent) -> None:
        self._workspace = workspace
        self._settings = workspace.settings.context
        self._progress = progress
        self._workers = workers_for(workspace.settings.cluster)
        self._pictures = picture_fetcher(workspace)
        self._endpoint: Endpoint | None = None
        self.refusals: dict[str, EndpointError] = {}
        """By post id: the endpoint would not answer about these, and answered about others."""

    def store_missing(self, template: Template, post_ids: Sequence[str]) -> int:
        """Store a context for each post that lacks one from `template`. Return how many."""
        database, made = self._workspace.database, 0
        with self._workspace.exclusive(LOCK):
            with database.read() as connection:
                known = contexts.contexts_from(connection, template.source, post_ids)
            missing = [x for x in post_ids if x not in known and x not in self.refusals]
            for chunk in chunks(missing, self._at_once if missing else 1):
                self._progress("Generating contexts", made, len(missing))
                with database.read() as connection:
                    items = [*posts.posts_by_id(connection, chunk).values()]
                new: list[Context] = []
                try:
                    for post, text in self._answers(template, self._pictures.for_stored(items)):
                        new.append(Context(post.id, template.source, text))
                finally:  # answers that came before a failure were paid for
                    with database.write() as connection:
                        contexts.save_contexts(connection, new)
                made += len(new)
        self._progress("Generating contexts", len(missing), len(missing))
        return made

    def write(self, template: Template, items: Sequence[Post]) -> dict[Post, str]:
        """Contexts for posts that are not in the store. Nothing is kept."""
        batches = chunks(items, self._at_once if items else 1)
        return {post: text for batch in batches for post, text in self._answers(template, batch)}

    def _answers(self, template: Template, items: Sequence[Post]) -> Iterator[tuple[Post, str]]:
        """Yield every answer, and then raise if the endpoint is failing."""
        requests = [Request(request_about(x, template.request), x.picture_path) for x in items]
        answers = self._write(requests, self._settings.max_tokens)
        failures = {}
        for post, answer in zip(items, answers, strict=True):
            if isinstance(answer, str):
                yield post, finished(answer)
            else:
                failures[post.id] = answer
        # If a whole batch is refused the posts are not the cause: the model may take no pictures.
        is_general = len(failures) == self._at_once
        for failure in failures.values():
            if failure.is_lasting or is_general:
                raise failure
        self.refusals |= failures

    def note_refusals(self) -> None:
        if first := next(iter(self.refusals.values()), None):
            logger.warning("Posts that got no context: %d. %s", len(self.refusals), first)

    def draft_template(self, name: str, domain: str) -> Path:
        """WisdoM's stage 1. The draft is saved as one of the project's own templates."""
        if not _NAME.fullmatch(name):
            raise LabelerError(f"{name!r} cannot name a template. Use letters, digits, - and _.")
        path = own_template_path(self._workspace, name)
        if path.exists():
            raise LabelerError(f"{path} exists already. Edit it, or choose another name.")
        examples = (template_named(self._workspace, x).request for x in ("historical", "financial"))
        prompt = _DRAFT_REQUEST.format(examples="\n".join(examples), domain=domain)
        [answer] = self._write([Request(prompt)], _DRAFT_TOKENS)
        if isinstance(answer, EndpointError):
            raise answer
        if not (draft := finished(answer).strip('"')):
            raise LabelerError(f"The generator wrote nothing. Write the template in {path}.")
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as file:
            file.write(draft + "\n")
        return path

    @property
    def _at_once(self) -> int:
        settings = self._settings
        return 4 * settings.concurrency if settings.url else _BATCH_POSTS * self._workers.width

    def _write(self, requests: Sequence[Request], max_tokens: int) -> list[str | EndpointError]:
        settings = self._settings
        if settings.url:
            return self._ask_endpoint(requests, max_tokens)
        from labeler.backends.vlm import VisionLanguageModel

        loading = settings.generator, "context.generator", self._workspace.settings.model.device
        model = Model(VisionLanguageModel, loading)
        batches = [*chunks(requests, _BATCH_POSTS)]
        return self._workers.run(model, VisionLanguageModel.write, batches, max_tokens)

    def _ask_endpoint(
        self, requests: Sequence[Request], max_tokens: int
    ) -> list[str | EndpointError]:
        from labeler.backends.endpoint import Chat, Endpoint, user_message

        self._endpoint = self._endpoint or Endpoint(
            "context", self._settings, self._settings.generator
        )
        replies = self._endpoint.ask([Chat([user_message(*each)], max_tokens) for each in requests])
        silence = self._endpoint.failure("wrote nothing within context.max_tokens", False)
        return [x if isinstance(x, EndpointError) else x.text or silence for x in replies]
