"""The Python API. Each command of the command line is one method.

Methods import what they need when they are called, since the models' and Label Studio's libraries
take seconds to load and most commands need neither.
"""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal, Self, TextIO, TypedDict, Unpack, get_args

from labeler.core import scheme_edits
from labeler.core.errors import LabelerError
from labeler.core.picks import Order, Pick
from labeler.core.posts import Post, Role
from labeler.core.progress import Progress, silent
from labeler.core.scheme import AspectKinds, Scheme
from labeler.core.scheme_edits import Changes, Names
from labeler.core.tasks import TaskKind
from labeler.models.choice import ModelName, named_folder, named_version
from labeler.models.versions import serving_version
from labeler.queue.few_shot import FewShotSet, draw_set
from labeler.queue.quotas import Quotas
from labeler.report.status import Status, read_status
from labeler.settings import SchemeSettings, Settings, default_project_folder, load_settings
from labeler.store import models, posts
from labeler.store.imports import ImportRecord, list_imports
from labeler.workspace import (
    Workspace,
    create_project,
    is_project,
    no_project_on_failure,
    replacing,
)

if TYPE_CHECKING:
    from labeler.contexts.import_export import ContextImport
    from labeler.contexts.pipeline import ContextReport
    from labeler.files.imports import ImportReport
    from labeler.files.predict import Answers, OnBadRow
    from labeler.files.reader import FileReader, ReadOptions
    from labeler.files.removal import Removed, Undone
    from labeler.loop.picture_job import PictureReport
    from labeler.loop.service import Ready
    from labeler.loop.turn import SyncReport
    from labeler.models.exported import Model
    from labeler.models.retrain import RetrainReport
    from labeler.models.scoring import Scorer
    from labeler.quality.annotators import Quality
    from labeler.quality.evaluation import Evaluation
    from labeler.quality.review import Finding
    from labeler.report.facts import BlindCheck, Report
    from labeler.report.insights import Insights
    from labeler.report.problems import Problem
    from labeler.simulation.strategies import Simulation
    from labeler.store.models import ModelRecord

PathLike = str | Path


class SchemeOptions(TypedDict, total=False):
    labels: Names | None
    categories: Names | None
    descriptions: Mapping[str, str] | None
    guideline: PathLike | None
    language: str | None


def _scheme_changes(old: SchemeSettings, given: SchemeOptions) -> Changes:
    if unknown := given.keys() - SchemeOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    names = given.get("labels"), given.get("categories"), given.get("descriptions")
    changes = scheme_edits.with_names(old.value, *names)
    if (file := given.get("guideline")) is not None:
        from labeler.formats.guideline import read_guideline

        changes["guideline"] = read_guideline(Path(file))
    if (language := given.get("language")) is not None:
        changes["language"] = language
    checked = old.changed(changes)
    return {key: getattr(checked, key) for key in changes}


class Project:
    """A labelling project in `folder`. The first method that writes creates it.

    Mistakes raise `LabelerError`. `progress` is called with (activity, done, total).
    """

    def __init__(self, folder: PathLike | None = None, *, progress: Progress = silent) -> None:
        self.folder = Path(folder or default_project_folder()).expanduser()
        self._progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the database's connections and the loaded model."""
        vars(self).pop("_scorer", None)
        if scratch := vars(self).pop("_scratch", None):
            scratch.cleanup()
        if workspace := vars(self).pop("_workspace", None):
            workspace.database.close()

    @property
    def exists(self) -> bool:
        """Whether the project has been created."""
        return is_project(self.folder)

    @property
    def settings(self) -> Settings:
        """As they were when the project was opened."""
        return self._workspace.settings

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace(self.folder)

    @cached_property
    def _scorer(self) -> Scorer:
        from labeler.models.features import FeatureSource
        from labeler.models.scoring import Scorer

        # Files of any size pass through `predict`, and the database must not grow with them.
        return Scorer(self._workspace, FeatureSource(self._workspace, keep_readings=False))

    @cached_property
    def _scratch(self) -> TemporaryDirectory[str]:
        """For the pictures of files that are read and not imported."""
        return TemporaryDirectory(prefix="labeler-")

    def _reader(self, options: ReadOptions, kept_pictures: Path | None = None) -> FileReader:
        from labeler.files.reader import FileReader

        return FileReader(
            self.settings.labelling, kept_pictures or Path(self._scratch.name), **options
        )

    def _checked(self, target: PathLike) -> Path:
        """A path to write to. It must not be one of the project's own files."""
        from labeler.files.export import check_target

        check_target(self._workspace, Path(target))
        return Path(target)

    def _created(self) -> Workspace:
        if not self.exists:
            self.init()
        return self._workspace

    def init(
        self,
        *,
        task: str = "jmasa",
        aspects: str = "auto",
        database: str | None = None,
        **scheme: Unpack[SchemeOptions],
    ) -> None:
        """Create the project. `database` is an SQLAlchemy URL; the default is an SQLite file.

        The other options are those of `set_scheme`.
        """
        if task not in list(TaskKind):
            raise LabelerError(f"There is no task {task!r}. Use {', '.join(TaskKind)}.")
        if aspects not in (kinds := get_args(AspectKinds)):
            raise LabelerError(f"aspects cannot be {aspects!r}. Use {', '.join(kinds)}.")
        chosen = {"aspects": aspects if aspects != "auto" else None, "database": database}
        given = _scheme_changes(SchemeSettings(), scheme)
        create_project(self.folder, given, task=str(task), **{x: y for x, y in chosen.items() if y})

    @property
    def scheme(self) -> Scheme:
        """The labels, categories, descriptions, guideline and language."""
        return self.settings.scheme.value

    def set_scheme(self, **scheme: Unpack[SchemeOptions]) -> None:
        """Replace the `labels`, `categories`, `descriptions`, `guideline` file or `language`.

        Names are a list, or a mapping to their descriptions. None that is in use may be left out.
        """
        if not self.exists:
            self.init(**scheme)
        else:
            self._change_scheme(_scheme_changes(self.settings.scheme, scheme))

    def add_to_scheme(self, name: str, description: str = "", *, category: bool = False) -> None:
        """Add a label, or a category. The teachers then serve until the next retrain."""
        self._change_scheme(
            scheme_edits.added(self.scheme, name, description, is_category=category)
        )

    def rename_in_scheme(self, old: str, new: str) -> None:
        """Rename a label or category. Files and models with the old name still work."""
        self._change_scheme(scheme_edits.renamed(self.scheme, old, new))

    def merge_in_scheme(self, old: str, into: str) -> None:
        """Count one label as another, or one category as another, from now on."""
        self._change_scheme(scheme_edits.merged(self.scheme, old, into))

    def remove_from_scheme(self, name: str) -> None:
        """Remove a label or category that no post has."""
        self._change_scheme(scheme_edits.removed(self.scheme, name))

    def _change_scheme(self, changes: Changes) -> None:
        vars(self).pop("_scorer", None)
        self._workspace.change_scheme(changes)

    def _has_posts(self) -> bool:
        with self._workspace.database.read() as connection:
            return posts.has_posts(connection)

    def _record_language(self) -> str | None:
        from labeler.models.language import record_language

        vars(self).pop("_scorer", None)
        return record_language(self._workspace)

    def import_files(
        self,
        *files: PathLike,
        split: Role | str | None = None,
        unlabelled: bool = False,
        as_suggestions: bool = False,
        overrule: bool = False,
        dry_run: bool = False,
        **reading: Unpack[ReadOptions],
    ) -> ImportReport:
        """Add the files' posts, and their labels unless `unlabelled`: all of them, or none.

        `as_suggestions` takes the labels as another model's answers. `overrule` puts back labels
        that the posts have had before. A dry run reports the same, and changes nothing.
        """
        from labeler.files.imports import import_files
        from labeler.models.language import warn_if_no_longer_english

        if dry_run and not self.exists:
            with TemporaryDirectory() as folder, Project(folder, progress=self._progress) as empty:
                empty.init()
                return empty.import_files(
                    *files,
                    split=split,
                    unlabelled=unlabelled,
                    as_suggestions=as_suggestions,
                    dry_run=True,
                    **reading,
                )
        with no_project_on_failure(self.folder, self.close):
            workspace = self._created()
            pictures = Path(self._scratch.name) if dry_run else workspace.pictures_folder
            is_first = not dry_run and not self._has_posts()
            report = import_files(
                workspace,
                [Path(file) for file in files],
                self._reader(reading, pictures),
                role=Role(split) if split else None,
                with_labels=not unlabelled,
                as_suggestions=as_suggestions,
                overrule=overrule,
                dry_run=dry_run,
                progress=self._progress,
            )
        if is_first:
            report.language = self._record_language()
        elif not dry_run:
            warn_if_no_longer_english(workspace, report.added)
        return report

    def imports(self) -> list[ImportRecord]:
        """Every import, oldest first."""
        with self._workspace.database.read() as connection:
            return list_imports(connection)

    def undo_import(self, number: int, *, force: bool = False) -> Undone:
        """Take one import back. If its posts have had labels since, only with `force`."""
        from labeler.files.removal import undo_import

        return undo_import(self._workspace, number, force=force)

    def remove(self, *ids: str) -> Removed:
        """Erase posts for good, and say what still holds them."""
        from labeler.files.removal import remove_posts

        return remove_posts(self._workspace, ids)

    def problems(self) -> list[Problem]:
        """Each post, row or annotation that is set aside, with its cause and remedy."""
        from labeler.report.problems import read_problems

        return read_problems(self._workspace)

    def export(
        self,
        target: PathLike | TextIO,
        *,
        format: str | None = None,
        unlabelled: bool = False,
        few_shot: Literal["train", "dev", "all"] | None = None,
        set_name: str | None = None,
        predictions: bool | None = None,
        per_aspect: bool = False,
        without: Sequence[str] = (),
        labels_only: bool = False,
    ) -> int:
        """Write the labelled posts, with the `unlabelled` ones too, or a few-shot set.

        `few_shot` is a part of the newest set, or of the one with `set_name`. `all`, the default
        with a name, is its train and dev posts and the labelled test posts.
        `predictions` adds the serving model's, apart from the labels. `per_aspect` writes a row
        for each aspect, with the model's for unlabelled posts unless `predictions` is False.
        `without` names columns to leave out, and `labels_only` leaves out all but ids and labels.
        """
        from labeler.files.export import Shape, export

        return export(
            self._workspace,
            Path(target) if isinstance(target, str) else target,
            format,
            unlabelled=unlabelled,
            part=few_shot,
            set_name=set_name,
            predictions=predictions,
            shape=Shape(per_aspect, without, labels_only),
            progress=self._progress,
        )

    def posts(self, ids: Iterable[str] | None = None) -> list[Post]:
        """Every stored post with its label, or those with these ids."""
        with self._workspace.database.read() as connection:
            if ids is None:
                return list(posts.all_posts(connection, labelled_only=False))
            return list(posts.posts_by_id(connection, ids).values())

    def status(self) -> Status:
        """The labels, the quotas, the model, and what is running or wrong."""
        return read_status(self._workspace)

    def sample_per_combo(
        self,
        quota: str | int | Mapping[str, int] | None = None,
        *,
        seed: int = 0,
        with_dev: bool = False,
        name: str | None = None,
    ) -> FewShotSet:
        """Draw the few-shot set from the labelled posts, and aim the queue at what it lacks.

        A set with a `name` can still be trained on and exported after others are drawn.
        """
        given = self._derived_quotas() if quota is None else quota
        drawn = draw_set(self._workspace, given, seed=seed, with_dev=with_dev, name=name)
        if quota is None:
            from labeler.queue.estimates import keep_quotas_revised

            keep_quotas_revised(self._workspace, drawn)
        return drawn

    def _derived_quotas(self) -> Quotas:
        from labeler.models.pool_scores import score_sample
        from labeler.queue.estimates import LABELS_THAT_SHOW_SHARES, derived_quotas

        with self._workspace.database.read() as connection:
            labelled = posts.count_labelled(connection, Role.TRAIN)
        version = serving_version(self._workspace)
        if labelled < LABELS_THAT_SHOW_SHARES and version is not None:
            score_sample(self._workspace, self._scorer, version, self._progress)
        return derived_quotas(self._workspace)

    def next_posts(self, size: int) -> list[Pick]:
        """The head of the queue, after scoring any posts that the serving model has not seen."""
        from labeler.models.pool_scores import score_pool
        from labeler.queue.head import next_posts

        if (version := serving_version(self._workspace)) is not None:
            score_pool(self._workspace, self._scorer, version, self._progress)
        with self._workspace.database.read() as connection:
            return next_posts(connection, self.settings.queue, version, size)

    def simulate(
        self,
        file: PathLike,
        *,
        quota: str | int | Quotas | None = None,
        seeds: int = 3,
        strategies: Sequence[str] = tuple(Order),
        budget: int = 300,
        test: PathLike | None = None,
        fast: bool = False,
        chart: PathLike | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Simulation:
        """Replay the loop with the file's labels as the annotator. Nothing is imported.

        The quotas follow the file's shares unless given, and `{}` means none. `chart` gets an SVG.
        """
        from labeler.files.reader import read_posts
        from labeler.report.charts import compared_curves
        from labeler.simulation.strategies import simulate

        if not strategies or not set(strategies) <= set(Order):
            raise LabelerError(f"Choose the strategies from {', '.join(Order)}.")
        workspace = self._created()
        chart = chart and self._checked(chart)
        reader = self._reader(reading, workspace.pictures_folder)
        read = (
            read_posts(workspace, Path(x), reader, self._progress, with_labels=True) if x else ()
            for x in (file, test)
        )
        result = simulate(
            workspace,
            *([post for post in each if post.aspects is not None] for each in read),
            quota=quota,
            strategies=[*map(Order, strategies)],
            seeds=seeds,
            budget=budget,
            fast=fast,
            progress=self._progress,
        )
        if chart:
            curves = {name: each.mean_curve for name, each in result.strategies.items()}
            with replacing(Path(chart)) as target:
                target.write(compared_curves(curves, result.measure))
        return result

    def retrain(
        self,
        *,
        all_labels: bool = False,
        quick: bool = False,
        recipe: Literal["full", "paper"] = "full",
        seed: int | None = None,
        start_from: PathLike | None = None,
        set_name: str | None = None,
    ) -> RetrainReport:
        """Train GMP on the few-shot set, or on every train label. It serves if it is no worse.

        `quick` continues from the serving model. `start_from` is an exported one to start from.
        `set_name` names the few-shot set, in place of the newest.
        """
        from labeler.models.retrain import retrain

        if recipe not in ("full", "paper"):
            raise LabelerError(f"There is no recipe {recipe!r}. Use full or paper.")
        if (quick or start_from) and recipe == "paper":
            other = "--quick" if quick else "--from"
            raise LabelerError(f"The paper's recipe starts afresh. Give {other} or --recipe paper.")
        return retrain(
            self._workspace,
            recipe="quick" if quick else recipe,
            use_all=all_labels,
            seed=seed,
            set_name=set_name,
            start_from=Path(start_from) if start_from else None,
            progress=self._progress,
        )

    @property
    def serving(self) -> str | None:
        """The name of the model that predicts: a GMP's or, until there is one, `teachers`."""
        version = serving_version(self._workspace)
        return None if version is None else models.model_name(version)

    def predict(
        self,
        source: PathLike | Iterable[str | Post],
        *,
        model: ModelName | None = None,
        generate_contexts: bool = False,
        on_bad_row: OnBadRow | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Answers:
        """Yield (post, prediction) for a file, or for texts or posts, in order and as they come.

        Nothing is imported. `model` is a version or an exported folder; the default is the serving
        one. With `generate_contexts`, hard posts get a context and a second opinion, which is slow.
        A file's bad row raises when it is reached, unless `on_bad_row` is there to take it.
        """
        from labeler.files.predict import exported_answerer, predict, project_answerer

        scratch, progress = Path(self._scratch.name), self._progress
        if exported := self._exported(model, needs_project=generate_contexts):
            answerer = exported_answerer(exported)
        else:
            given = self._workspace, self._scorer, named_version(self._workspace, model)
            answerer = project_answerer(*given, scratch, progress, generate=generate_contexts)
        return predict(answerer, source, reading, scratch, progress, on_bad_row)

    def _exported(self, model: ModelName | None, *, needs_project: bool) -> Model | None:
        if (folder := named_folder(model)) is None:
            return None
        from labeler.models.exported import Model

        if needs_project:
            raise LabelerError("An exported model has no contexts. Leave out --contexts.")
        return Model(folder, device=load_settings(self.folder).model.device)

    def evaluate(
        self,
        file: PathLike | None = None,
        *,
        model: ModelName | None = None,
        generate_contexts: bool = False,
        vlm: bool = False,
        **reading: Unpack[ReadOptions],
    ) -> Evaluation:
        """Score a model, or the vision-language model, on a file or on the dev posts.

        `model` is as in `predict`.
        """
        from labeler.files.predict import evaluate_exported
        from labeler.files.reader import FileReader, read_posts
        from labeler.models.llm import ask_llm
        from labeler.quality.evaluation import evaluate, evaluate_vlm, labelled_dev_posts

        if vlm and generate_contexts:
            raise LabelerError("The classifier reads no context. Give --vlm or --contexts.")
        if vlm and model is not None:
            raise LabelerError("Each names the model to score. Give --vlm or --model.")
        exported, progress = self._exported(model, needs_project=generate_contexts), self._progress
        if exported and file:
            reader = FileReader(exported.task, Path(self._scratch.name), **reading)
            items = read_posts(None, Path(file), reader, progress, with_labels=True)
            return evaluate_exported(exported, items)
        workspace = self._workspace
        if file:
            reader = self._reader(reading)
            items = read_posts(workspace, Path(file), reader, progress, with_labels=True)
        else:
            items = labelled_dev_posts(workspace, progress)
        if exported:
            exported.answer_for(self.settings.labelling)
            return evaluate_exported(exported, items)
        if vlm:
            return evaluate_vlm(workspace, items, progress)
        if (version := named_version(workspace, model)) == models.TEACHERS:
            ask_llm(workspace, [post for post in items if post.aspects is not None], progress)
        return evaluate(workspace, self._scorer, version, items, generate_contexts, progress)

    def models(self) -> list[ModelRecord]:
        """Every GMP, oldest first."""
        with self._workspace.database.read() as connection:
            return models.list_models(connection)

    def use_model(self, version: int | str) -> str:
        """Make a model serve, given as `3`, `gmp-3` or `teachers`. Return its name."""
        found = named_version(self._workspace, version)
        self._scorer.load(found)  # one that cannot run must not serve
        with self._workspace.database.write() as connection:
            models.start_serving(connection, found)
        return models.model_name(found)

    def export_model(self, folder: PathLike, *, model: int | str | None = None) -> str:
        """Write a GMP, by default the serving one, for `labeler.load`. Return its name."""
        from labeler.models.export import export_model

        workspace = self._workspace
        version = serving_version(workspace) if model is None else named_version(workspace, model)
        return export_model(workspace, version, self._checked(folder))

    def download(self, *, pictures: bool = True) -> dict[str, Path]:
        """Fetch the models that the settings name, to work offline. Return each one's folder."""
        from labeler.backends.hub import download_models

        return download_models(load_settings(self.folder), has_pictures=pictures)

    def prepare_pictures(self, *, everything: bool = False) -> PictureReport:
        """Compute features and captions for labelled posts and the queue's head, or for all."""
        from labeler.loop.picture_job import prepare_pictures

        return prepare_pictures(self._workspace, everything=everything, progress=self._progress)

    def generate_contexts(
        self, *, choose: bool | Sequence[str] = False, limit: int | None = None
    ) -> ContextReport:
        """Give the hard posts contexts, at most `limit` new ones, then tune the fusion on dev.

        `choose` first tries all templates on dev, or those that it names, and keeps the best.
        """
        from labeler.contexts.pipeline import ContextPipeline

        among = None if not choose else () if choose is True else choose
        return ContextPipeline(self._workspace, self._progress).run(limit=limit, among=among)

    def context_templates(self) -> dict[str, str]:
        """Each template's name and request."""
        from labeler.contexts.templates import template_named, template_names

        names = template_names(self._workspace)
        return {name: template_named(self._workspace, name).request for name in names}

    @property
    def context_template(self) -> str:
        """The name of the template in use."""
        from labeler.contexts.templates import template_in_use

        with self._workspace.database.read() as connection:
            return template_in_use(self._workspace, connection).name

    def draft_template(self, name: str, domain: str) -> Path:
        """Have the generator draft a template for posts about `domain`. Return its file."""
        from labeler.contexts.generator import ContextWriter

        return ContextWriter(self._created()).draft_template(name, domain)

    def import_contexts(self, file: PathLike) -> ContextImport:
        """Add contexts that were made elsewhere."""
        from labeler.contexts.import_export import import_contexts

        return import_contexts(self._workspace, Path(file))

    def export_contexts(self, target: PathLike | TextIO) -> int:
        """Write every context as JSON Lines, and return their number."""
        from labeler.contexts.import_export import export_contexts

        return export_contexts(
            self._workspace, self._checked(target) if isinstance(target, str | Path) else target
        )

    def connect(
        self, url: str, *, project_id: int | None = None, labels: Mapping[str, str] | None = None
    ) -> str:
        """Create or adopt a project in your Label Studio, and read its tasks. Return its page.

        The token comes from `LABEL_STUDIO_API_KEY`. `labels` maps its labels to the scheme's,
        where their names differ.
        """
        from labeler.loop.turn import pull_everything
        from labeler.studio.access import open_client
        from labeler.sync import connect

        workspace = self._created()
        is_first = not self._has_posts()
        with workspace.only_loop():
            link = connect.connect_team(workspace, url, project_id, labels or {})
            with closing(open_client(workspace, link)) as client:
                pull_everything(workspace, client, self._progress)
        if is_first:
            self._record_language()
        return link.page

    def sync(self, *, accept_deletions: bool = False) -> SyncReport:
        """Pull labels, score the pool and publish the queue, once.

        Labels whose annotations were deleted in a mass stay in force, until `accept_deletions`.
        """
        from labeler.loop.turn import sync_once

        return sync_once(self._workspace, self._scorer, self._progress, accept_deletions)

    def serve(
        self, on_ready: Callable[[Ready], None] = print, stop: threading.Event | None = None
    ) -> None:
        """Run the ML backend and the loop for a connected project, until `stop` or Ctrl-C."""
        from labeler.sync.connect import connected_link

        connected_link(self._workspace)
        self.up(on_ready, stop)

    def up(
        self, on_ready: Callable[[Ready], None] = print, stop: threading.Event | None = None
    ) -> None:
        """Like `serve`, starting a private Label Studio unless connected to the team's."""
        from labeler.loop.service import run

        vars(self).pop("_scorer", None)  # the scheme may change meanwhile
        run(self._created(), on_ready, stop or threading.Event(), self._progress)

    def review(self, *, size: int = 50, dry_run: bool = False) -> list[Finding]:
        """Put disagreements, invalid labels and `size` likely errors at the front of the queue.

        Your own Label Studio gets them at once. The private one gets them while `up` runs.
        """
        from labeler.quality.review import review
        from labeler.sync.connect import stored_link
        from labeler.sync.second_looks import warn_if_unexplained

        link = stored_link(self._workspace)
        sends = not dry_run and link and not link.private and not self._workspace.is_locked("loop")
        if sends:
            self.sync()  # for the newest labels
        findings = review(self._workspace, size, dry_run=dry_run, progress=self._progress)
        if sends and findings:
            self.sync()
        if link and not link.private and findings:
            warn_if_unexplained(self._workspace)
        return findings

    def annotators(self) -> tuple[Quality, BlindCheck | None]:
        """How the annotators work and agree, and how the model does on blind posts."""
        from labeler.quality.annotators import read_quality
        from labeler.report.facts import blind_check

        with self._workspace.database.read() as connection:
            quality = read_quality(connection, self.settings.labelling)
        return quality, blind_check(self._workspace, self._scorer)

    def insights(
        self, *, by: str | None = None, read: int | None = None, random_dev: bool = False
    ) -> Insights:
        """Each label's share of the posts, overall and `by` a column, and the top aspects.

        The model reads a random `read` unlabelled posts. `random_dev` vouches that the dev labels
        are a random sample of all posts, though the queue did not draw them.
        """
        from labeler.models.scoring import Scorer
        from labeler.report.insights import gather_insights

        given = self._workspace, Scorer(self._workspace)  # it keeps the teachers' slow readings
        return gather_insights(
            *given, by=by, read=read, dev_is_random=random_dev, progress=self._progress
        )

    def collect_blind(self, labels: int) -> int:
        """Put so many blind posts first in the queue. Return how many there were to put."""
        from labeler.report.insights import collect_blind

        return collect_blind(self._workspace, labels)

    def report(
        self, target: PathLike, *, by: str | None = None, random_dev: bool = False
    ) -> Report:
        """Write the report as one HTML file, and return its facts. The options are `insights`'."""
        from labeler.report.facts import gather
        from labeler.report.page import report_page

        path = self._checked(target)
        found = gather(
            self._workspace, self._scorer, scores_pool=True, by=by, dev_is_random=random_dev
        )
        with replacing(path) as file:
            file.write(report_page(found))
        return found
