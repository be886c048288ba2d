"""Predictions for a file or for posts, in order and as they come, from any model."""

import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from labeler.core.errors import LabelerError
from labeler.core.metrics import score_posts
from labeler.core.posts import Post, row_id
from labeler.core.predictions import Prediction
from labeler.core.progress import Progress, silent
from labeler.core.tasks import Task
from labeler.files.reader import FileReader, ReadOptions
from labeler.formats import read_captions
from labeler.formats.rows import Entry, Skipped
from labeler.models.given_posts import CHUNK_POSTS, chunks_of_posts
from labeler.pictures.decode import is_remote
from labeler.quality.breakdown import pairs_of, scores_by_category
from labeler.quality.evaluation import Evaluation
from labeler.store import models
from labeler.workspace import Workspace

if TYPE_CHECKING:
    from labeler.models.exported import Model
    from labeler.models.scoring import Scorer

logger = logging.getLogger(__name__)

_CHUNK_CHARACTERS = 1_000_000

Answer = tuple[Post, Prediction]
OnBadRow = Callable[[Skipped], object]


class Answerer(NamedTuple):
    name: str
    task: Task
    answer: Callable[[Sequence[Post]], Iterable[Answer]]
    at_once: int = CHUNK_POSTS


def exported_answerer(model: Model) -> Answerer:
    def answer(posts: Sequence[Post]) -> Iterator[Answer]:
        # The pictures were looked for already, and one that was not found must stay so.
        asked = [x if x.picture_path or _is_linked(x) else replace(x, image=None) for x in posts]
        return zip(posts, (found for _, found in model.predict(asked)), strict=True)

    return Answerer(model.name, model.task, answer)


def evaluate_exported(model: Model, items: Sequence[Post]) -> Evaluation:
    """Its folder holds no posts, so nothing shows which of these it was trained on."""
    labelled = [post for post in items if post.aspects is not None]
    found = [prediction for _, prediction in exported_answerer(model).answer(labelled)]
    scores = score_posts(labelled, found, model.task)
    by_category = scores_by_category(pairs_of(labelled, found), model.task)
    return Evaluation(model.name, scores, len(items) - len(labelled), 0, by_category=by_category)


def project_answerer(
    workspace: Workspace,
    scorer: Scorer,
    version: int,
    scratch: Path,
    progress: Progress,
    *,
    generate: bool,
) -> Answerer:
    """Linked pictures are fetched into `scratch`."""
    from labeler.contexts.predict import with_contexts
    from labeler.models.llm import ask_llm
    from labeler.studio.access import picture_fetcher

    fetcher = picture_fetcher(workspace)

    def answer(posts: Sequence[Post]) -> Iterator[Answer]:
        items = fetcher.for_any(posts, scratch, progress)
        if version == models.TEACHERS:  # a GMP has learnt from the LLM, and answers by itself
            ask_llm(workspace, items, progress)
        shown = progress if generate else silent
        found = with_contexts(workspace, scorer, version, items, generate=generate, progress=shown)
        return zip(items, found, strict=True)

    at_once = scorer.at_once(version, CHUNK_POSTS + 1)
    return Answerer(models.model_name(version), workspace.settings.labelling, answer, at_once)


@dataclass(frozen=True, slots=True)
class Answers:
    """An iterator of (post, prediction) pairs, which also says what model gives them."""

    model: str
    task: Task
    _pairs: Iterator[Answer]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Answer:
        return next(self._pairs)


def predict(
    answerer: Answerer,
    source: str | Path | Iterable[str | Post],
    options: ReadOptions,
    scratch: Path,
    progress: Progress,
    on_bad_row: OnBadRow | None,
) -> Answers:
    """Pictures that a file holds inside it are written to `scratch`."""
    reader = FileReader(answerer.task, scratch, **options)
    chunks: Iterator[Sequence[Post | Skipped]]
    if isinstance(source, str | Path):
        chunks = _chunks_of_file(reader, Path(source), answerer.at_once)
    else:
        given = chunks_of_posts(source, answerer.task, options.get("images"), answerer.at_once)
        file = options.get("captions")
        chunks = _captioned(given, read_captions(Path(file))) if file else given
        if isinstance(source, Sized):  # it is all there, so a mistake in it shows before any work
            chunks = iter([*chunks])

    def refuse(row: Skipped) -> None:
        if row.outcome == "bad" and not options.get("skip_bad"):
            raise LabelerError(f"{source}, {row.place}: {row.cause}. {row.remedy}")
        logger.warning("%s: left out %s, since %s.", source, row.place, row.cause)

    pairs = _answered(answerer, chunks, on_bad_row or refuse, progress)
    return Answers(answerer.name, answerer.task, pairs)


def _answered(
    answerer: Answerer,
    chunks: Iterator[Sequence[Post | Skipped]],
    on_bad_row: OnBadRow,
    progress: Progress,
) -> Iterator[Answer]:
    done = 0
    for chunk in chunks:
        progress("Predicting", done, None)
        posts = [row for row in chunk if isinstance(row, Post)]
        answers = iter([*answerer.answer(posts)] if posts else ())
        for row in chunk:
            if isinstance(row, Post):
                yield next(answers)
            else:
                on_bad_row(row)
        done += len(posts)
    progress("Predicting", done, done)


def _chunks_of_file(reader: FileReader, path: Path, size: int) -> Iterator[list[Post | Skipped]]:
    """A chunk ends early if its posts are long, or if the next row has yet to come."""
    chunk: list[Post | Skipped] = []
    characters = lost = 0
    try:
        for row in _with_ids(reader.rows(path, with_labels=False, streaming=True)):
            chunk.append(row)
            if isinstance(row, Post):
                characters += len(row.text)
                lost += bool(row.image and not row.picture_path and not _is_linked(row))
            if len(chunk) == size or characters > _CHUNK_CHARACTERS or reader.is_drained:
                yield chunk
                chunk, characters = [], 0
    except LabelerError:  # such as a file that is cut short: the rows before that are answered
        yield chunk
        raise
    yield chunk
    if lost:
        logger.warning("%s: %d pictures were not found. --images names their folder.", path, lost)


def _with_ids(rows: Iterable[tuple[Path, Entry | Skipped]]) -> Iterator[Post | Skipped]:
    """A post with no id gets the one that importing it would give, which counts its repeats.

    The counts are in a temporary database, so that memory does not grow with the file.
    """
    count = "INSERT INTO seen VALUES (?, 0) ON CONFLICT (id) DO UPDATE SET n = n + 1 RETURNING n"
    with closing(sqlite3.connect("", check_same_thread=False)) as counts:
        counts.execute("CREATE TABLE seen (id PRIMARY KEY, n) WITHOUT ROWID")
        for _, row in rows:
            if isinstance(row, Skipped):
                yield row
            elif row.post.id:
                yield row.post
            else:
                [repeats] = counts.execute(count, [row_id(row.post, 0)]).fetchone()
                yield replace(row.post, id=row_id(row.post, repeats))


def _captioned(
    chunks: Iterable[Sequence[Post]], captions: dict[str, str | None]
) -> Iterator[list[Post]]:
    for chunk in chunks:
        yield [replace(x, caption=x.caption or captions.get(x.image or "")) for x in chunk]


def _is_linked(post: Post) -> bool:
    return is_remote(post.image or "")
