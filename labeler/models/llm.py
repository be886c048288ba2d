"""Asking the LLM teacher about posts, within the project's budget of calls."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from labeler.backends.inputs import ModelInput
from labeler.core.errors import EndpointError
from labeler.core.posts import Post, Role, digest
from labeler.core.progress import Progress, silent
from labeler.settings import Settings
from labeler.store import posts, suggestions
from labeler.store.database import chunks
from labeler.store.suggestions import Call
from labeler.workspace import Workspace

logger = logging.getLogger(__name__)

LOCK = "llm-run"
_LONGEST_POST = 4000
_MOST_EXAMPLES = 2000
_WEIGHING_LABELS = 50
_ACTIVITY = "Asking the LLM"


def uses_llm(settings: Settings) -> bool:
    return settings.teachers.enabled and bool(settings.teachers.llm)


def calls_left(connection: Connection, settings: Settings) -> int:
    usage = suggestions.llm_usage(connection)
    return max(0, settings.teachers.max_calls - (usage.calls if usage else 0))


def due_for_asking(
    connection: Connection, settings: Settings, items: Sequence[Post], *, again: bool = False
) -> list[Post]:
    """One post per text that has no answer yet, then a few labelled ones to weigh the LLM by.

    With `again`, also those that were asked when there were far fewer labels to show as examples.
    A post that is asked with none is due again at 8 labels, then at 40 and at 168.
    """
    labelled = posts.labelled_posts(connection, Role.TRAIN)
    weighing = posts.posts_by_id(connection, (x.post_id for x in labelled[:_WEIGHING_LABELS]))
    by_text = {x.text: x for x in (*items, *weighing.values()) if len(x.text) <= _LONGEST_POST}
    asked = suggestions.examples_at_last_call(connection, _source(settings), by_text)
    examples = min(len(labelled), _MOST_EXAMPLES)
    stale = {x.text for x in items if again and examples >= 4 * asked.get(x.text, 0) + 8}
    return [post for text, post in by_text.items() if text not in asked or text in stale]


def ask_llm(
    workspace: Workspace,
    items: Sequence[Post],
    progress: Progress = silent,
    *,
    examples: Sequence[Post] | None = None,
    again: bool = False,
) -> None:
    """Store its answers for the posts that are due, in order. The teachers read them from there.

    The `examples` default to the train labels. Answers are stored as they come, so after a fault
    the next call goes on from there.
    """
    settings = workspace.settings
    if not uses_llm(settings):
        return
    with workspace.exclusive(LOCK):
        with workspace.database.read() as connection:
            due = due_for_asking(connection, settings, items, again=again)
        _ask_within_budget(workspace, [*map(ModelInput, due)], examples, progress)


def with_llm_advice(
    workspace: Workspace, items: Sequence[ModelInput], progress: Progress = silent
) -> list[ModelInput]:
    """Each item gets the LLM's answer for its text and its context, as far as the budget goes."""
    settings = workspace.settings
    if not uses_llm(settings):
        return [*items]
    ask_llm(workspace, [item.post for item in items if not item.context], progress)
    informed = [x for x in items if x.context and len(x.post.text) <= _LONGEST_POST]
    with workspace.exclusive(LOCK):
        with workspace.database.read() as connection:
            due = [
                item
                for (text, context), item in {(x.post.text, x.context): x for x in informed}.items()
                if not suggestions.examples_at_last_call(
                    connection, _source(settings, context), [text]
                )
            ]
        _ask_within_budget(workspace, due, None, progress)
    with workspace.database.read() as connection:

        def advice(text: str, context: str) -> dict[str, suggestions.Aspects]:
            return suggestions.advice_for(connection, [text], context).get(text, {})

        return [
            replace(x, advice=advice(x.post.text, "") | advice(x.post.text, x.context))
            for x in items
        ]


def _ask_within_budget(
    workspace: Workspace,
    due: Sequence[ModelInput],
    examples: Sequence[Post] | None,
    progress: Progress,
) -> None:
    with workspace.database.read() as connection:
        left = calls_left(connection, workspace.settings)
        if examples is None and due and left:
            labelled = posts.labelled_posts(connection, Role.TRAIN)[-_MOST_EXAMPLES:]
            examples = [*posts.posts_by_id(connection, (x.post_id for x in labelled)).values()]
    if due and left:
        _ask(workspace, due[:left], (examples or ())[:_MOST_EXAMPLES], progress)
        with workspace.database.read() as connection:
            logger.info("The LLM teacher so far: %s", suggestions.llm_usage(connection))
    if len(due) > left:
        logger.warning(
            "The LLM was not asked about %d posts, since teachers.max_calls is used up. "
            "The other teachers answer for them.",
            len(due) - left,
        )


def _ask(
    workspace: Workspace, items: Sequence[ModelInput], examples: Sequence[Post], progress: Progress
) -> None:
    from labeler.backends.endpoint import Endpoint, Reply
    from labeler.backends.teachers.llm import LlmTeacher

    settings = workspace.settings
    teacher = LlmTeacher(settings.labelling, settings.scheme.aspects, examples)
    endpoint = Endpoint("teachers", settings.teachers, settings.teachers.llm)
    at_once = 4 * settings.teachers.concurrency
    for number, chunk in enumerate(chunks(items, at_once)):
        progress(_ACTIVITY, number * at_once, len(items))
        replies = endpoint.ask([teacher.chat_about(x.post, x.context) for x in chunk])
        failures = [each for each in replies if isinstance(each, EndpointError)]
        # If nothing at all was answered, the request is at fault and not one post.
        is_general = len(failures) == len(chunk) > 1
        stops = [each for each in failures if each.is_lasting or is_general]
        calls = defaultdict(list)
        for item, each in zip(chunk, replies, strict=True):
            if each not in stops:
                reply = each if isinstance(each, Reply) else Reply("", 0, 0)
                aspects, dropped = teacher.answer_in(reply.text, item.post)
                tokens = reply.input_tokens, reply.output_tokens
                call = Call(item.post.text, aspects, len(examples), *tokens, dropped)
                calls[_source(settings, item.context)].append(call)
        with workspace.database.write() as connection:
            for source, made in calls.items():
                suggestions.add_calls(connection, source, made)
        if stops:
            raise stops[0]
    progress(_ACTIVITY, len(items), len(items))


def _source(settings: Settings, context: str = "") -> str:
    """It has an edition for each scheme, so a post is asked about again when that changes."""
    task = settings.labelling
    names = (*task.labels, *task.categories)
    told = digest(sorted((x, task.scheme.description(x)) for x in names), task.scheme.guideline)
    return suggestions.edition_of(f"LLM {settings.teachers.llm} ({task})", told, context)
