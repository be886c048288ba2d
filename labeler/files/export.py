"""Writing stored posts to a file, or to a folder that Hugging Face `datasets` loads."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from sqlalchemy import Connection

from labeler.core.errors import LabelerError
from labeler.core.posts import Post, Role
from labeler.core.progress import Progress, silent
from labeler.core.tasks import Task
from labeler.files import flat
from labeler.formats import conll, jsonl, studio, table, twitter
from labeler.formats.output import PREDICTION_KEY, Output, predicted_fields
from labeler.models.versions import required_version, serving_version
from labeler.queue.few_shot import current_set
from labeler.settings import SETTINGS_FILE
from labeler.store import census, labels, models, posts
from labeler.store.database import chunks, database_url
from labeler.workspace import Workspace, partial_path, writing

logger = logging.getLogger(__name__)

TEXT_WRITERS: dict[str, Callable[[Iterable[Post], Output, TextIO], None]] = {
    "jsonl": jsonl.write,
    "csv": table.write,
    "tsv": partial(table.write, separator="\t"),
    "conll": conll.write,
    "label-studio": studio.write,
    "twitter": twitter.write,
}
_TABLES = ("csv", "tsv", "xlsx", "parquet", "huggingface")
_FORMAT_OF_SUFFIX = {f".{name}": name for name in ("csv", "tsv", "xlsx", "parquet", "conll")}
_FORMAT_OF_SUFFIX |= {".jsonl": "jsonl", ".json": "twitter", ".bio": "conll", ".iob": "conll"}
# JSON Lines under one of these names would not open in the program that the user has in mind.
_NOT_WRITTEN = (".xls", ".xlsm", ".ods", ".xml", ".gz", ".zip", ".arrow", ".feather", ".pkl")
_BESIDE_DATABASE = r"(-wal|-shm|-journal|\..*backup)?"
_LISTED_LOSSES = 20

Step = Callable[[Sequence[Post]], Sequence[Post]]


class Selection(NamedTuple):
    """Which posts. With neither `part` nor `set_name`, all the labelled ones."""

    unlabelled: bool = False
    part: str | None = None
    """Of the few-shot set: `train`, `dev` or `all`."""
    set_name: str | None = None

    @property
    def is_few_shot(self) -> bool:
        return self.part is not None or self.set_name is not None


class Shape(NamedTuple):
    per_aspect: bool = False
    without: Sequence[str] = ()
    """Names of columns, in which `*` stands for anything."""
    labels_only: bool = False


def export(
    workspace: Workspace,
    target: Path | TextIO,
    file_format: str | None,
    *,
    unlabelled: bool,
    part: str | None,
    set_name: str | None = None,
    predictions: bool | None,
    shape: Shape = Shape(),  # noqa: B008
    progress: Progress,
) -> int:
    """Return how many posts were written. Without a format, the file's suffix decides."""
    if isinstance(target, Path):
        check_target(workspace, target)
    chosen = Selection(unlabelled, part, set_name)
    kind = _format_of(target, file_format, "csv" if shape.per_aspect else "jsonl")
    if is_flat := shape.per_aspect or shape.labels_only:
        flat.check_options(kind, per_aspect=shape.per_aspect, predictions=predictions)
    if shape.per_aspect and predictions is None:
        predictions = not chosen.is_few_shot and serving_version(workspace) is not None
    predicting = _predicting(workspace) if predictions else None
    steps = [_with_pictures(workspace)] if kind in ("parquet", "huggingface") else []
    if predicting and not shape.per_aspect:
        steps.append(_with_predictions(predicting, workspace.settings.labelling))
    written = 0

    def prepared(items: Iterable[Post]) -> Iterator[Post]:
        nonlocal written
        chunk: Sequence[Post]
        for chunk in chunks(items):
            for step in steps:
                chunk = step(chunk)
            yield from chunk
            written += len(chunk)
            progress("Exporting", written, None)
        progress("Exporting", written, written)

    with workspace.database.read() as connection:
        if shape.per_aspect and predicting and not chosen.is_few_shot:
            chosen = chosen._replace(unlabelled=True)
        items = prepared(_chosen_posts(connection, chosen))
        output = Output(workspace.settings.labelling)
        has_header = kind in _TABLES or shape.per_aspect
        carried = posts.other_columns(connection) if has_header or shape.without else []
        if dropped := flat.columns_named(shape.without, carried):
            carried = [name for name in carried if name not in dropped]
            steps.append(lambda chunk: [flat.without_columns(post, dropped) for post in chunk])
        if kind in _TABLES:
            others = (x for x in carried if x not in output.columns)
            output.other_columns = [*others, *[PREDICTION_KEY] * bool(predicting)]
        if shape.per_aspect:
            set_aside = census.set_aside_posts(connection)
            items = (post for post in items if post.id not in set_aside)
            rows = flat.aspect_rows(
                items, output.task, carried, predicting, labels_only=shape.labels_only
            )
            written = flat.write_flat(rows, kind, target, output)
        elif is_flat:
            written = flat.write_flat(flat.label_rows(items, output.task), kind, target, output)
        elif kind in TEXT_WRITERS:
            with writing(target) as file:
                TEXT_WRITERS[kind](items, output, file)
        elif not isinstance(target, Path):
            raise LabelerError(f"The format {kind} cannot go to a stream. Give -o PATH.")
        elif kind == "xlsx":
            from labeler.formats import workbook

            with partial_path(target) as path:
                workbook.write(items, output, path)
        elif kind == "parquet":
            from labeler.formats import parquet

            with partial_path(target) as path:
                parquet.write(items, output, path)
        else:
            _write_data_set(connection, items, output, target, chosen)
        disputed = labels.count_set_aside(connection).get(labels.Status.LABEL)
    _note(output.losses, disputed)
    return written - output.left_out


def _format_of(target: Path | TextIO, chosen: str | None, default: str) -> str:
    known = dict.fromkeys([*TEXT_WRITERS, *_TABLES])
    suffix = target.suffix.lower() if isinstance(target, Path) else ""
    kind = chosen or (suffix if suffix in _NOT_WRITTEN else _FORMAT_OF_SUFFIX.get(suffix, default))
    if kind not in known:
        raise LabelerError(f"There is no format {kind!r}. Use {', '.join(known)}.")
    return kind


def check_target(workspace: Workspace, target: Path) -> None:
    """Raises LabelerError if writing there would damage the project."""
    path, folder = target.resolve(), workspace.folder
    database = Path(database_url(folder, workspace.settings.database).database or "").resolve()
    own = [folder / SETTINGS_FILE, folder / "secrets.json", folder / "locks", workspace.run_file]
    own += [workspace.models_folder, workspace.studio_folder, workspace.logs_folder]
    own += [workspace.pictures_folder, workspace.templates_folder]
    is_database = re.fullmatch(f"{re.escape(str(database))}{_BESIDE_DATABASE}", str(path))
    if is_database or any(path.is_relative_to(each.resolve()) for each in own):
        raise LabelerError(f"{target} is among the project's own files. Give -o another path.")


def _chosen_posts(connection: Connection, chosen: Selection) -> Iterable[Post]:
    if not chosen.is_few_shot:
        return posts.all_posts(connection, labelled_only=not chosen.unlabelled)
    if chosen.unlabelled:
        raise LabelerError("A few-shot set has only labelled posts. Give --set or --all, not both.")
    few_shot = current_set(connection, chosen.set_name)
    if few_shot is None or (chosen.part == Role.DEV and few_shot.dev is None):
        kind = "" if chosen.part in (None, "all") else f"{chosen.part} "
        remedy = "labeler sample --per-combo" + " --with-dev" * (chosen.part == Role.DEV)
        raise LabelerError(f"No few-shot {kind}set has been drawn. Run `{remedy}`.")
    drawn = {Role.TRAIN: few_shot.train, Role.DEV: few_shot.dev}
    ids: list[str] = []
    for role in Role if chosen.part in (None, "all") else [Role(chosen.part)]:
        # A role that the set did not draw from is whole, as it is when a model is measured.
        labelled = (each.post_id for each in posts.labelled_posts(connection, role))
        ids += sorted(part.members if (part := drawn.get(role)) else labelled)
    return posts.posts_by_id(connection, ids).values()


def _with_pictures(workspace: Workspace) -> Step:
    from labeler.studio.access import picture_fetcher

    return picture_fetcher(workspace).for_stored


def _predicting(workspace: Workspace) -> flat.Predicting:
    from labeler.contexts.predict import with_contexts
    from labeler.models.features import FeatureSource
    from labeler.models.scoring import Scorer

    scorer = Scorer(workspace, FeatureSource(workspace, keep_readings=False))
    version = required_version(workspace)
    predict = partial(with_contexts, workspace, scorer, version, generate=False, progress=silent)
    return flat.Predicting(models.model_name(version), predict)


def _with_predictions(predicting: flat.Predicting, task: Task) -> Step:
    """They go under a key of their own, so that nothing can take them for labels."""

    def add(items: Sequence[Post]) -> list[Post]:
        name, found = predicting.model, predicting.predict(items)
        fields = (predicted_fields(x, y, name, task) for x, y in zip(items, found, strict=True))
        pairs = zip(items, fields, strict=True)
        return [replace(x, extra={**(x.extra or {}), PREDICTION_KEY: y}) for x, y in pairs]

    return add


def _write_data_set(
    connection: Connection, items: Iterable[Post], output: Output, folder: Path, chosen: Selection
) -> None:
    from labeler.files.data_card import Contents, data_card
    from labeler.formats import parquet

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LabelerError(f"{folder} is not an empty folder. Remove it, or name another.")
    contents = Contents()
    with partial_path(folder) as path:
        parquet.write_splits(map(contents.count, items), output, path)
        if not contents.splits:
            raise LabelerError("There are no labelled posts yet. --all adds the unlabelled.")
        few_shot = current_set(connection, chosen.set_name)
        card = data_card(connection, output, contents, few_shot, is_few_shot=chosen.is_few_shot)
        (path / "README.md").write_text(card, "utf-8")


def _note(losses: list[str], disputed: int | None) -> None:
    for loss in losses[:_LISTED_LOSSES]:
        logger.warning("%s", loss)
    if len(losses) > _LISTED_LOSSES:
        logger.warning(
            "And %d more like these. JSON Lines holds every post as it is.",
            len(losses) - _LISTED_LOSSES,
        )
    if disputed:
        logger.warning(
            "Posts with no label because annotators disagree: %d. `labeler review` settles them.",
            disputed,
        )
