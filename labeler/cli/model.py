"""Commands about models."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table
from labeler.cli.read_options import reads_posts
from labeler.core.errors import LabelerError
from labeler.core.posts import one_line

if TYPE_CHECKING:
    from labeler.core.metrics import Scores
    from labeler.files.reader import ReadOptions
    from labeler.formats.rows import Skipped
    from labeler.store.models import ModelRecord

models = typer.Typer()

Contexts = Annotated[
    bool, typer.Option("--contexts", help="Generate the contexts that hard posts lack. It is slow.")
]
ChosenModel = Annotated[
    str | None,
    typer.Option(
        metavar="V|DIR",
        help="Such as 3, teachers, or an exported model's folder. Default: the serving model.",
    ),
]


def model_json(model: ModelRecord) -> dict[str, Any]:
    record = {"name": model.name, "recipe": model.recipe} | asdict(model)
    del record["last_revision_id"]
    return record


def retrain(
    context: typer.Context,
    all_labels: Annotated[
        bool, typer.Option("--all", help="Train on every train label, not only the few-shot set.")
    ] = False,
    set_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Train on this few-shot set, not the newest.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Continue from the serving model, which is far quicker.")
    ] = False,
    recipe: Annotated[
        Literal["full", "paper"],
        typer.Option(help="full: with the teachers. paper: the GMP paper's hyperparameters."),
    ] = "full",
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Default: the setting training.seed.")
    ] = None,
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Start from this exported model.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train GMP. The new model serves if it is no worse on dev."""
    report = open_project(context).retrain(
        all_labels=all_labels,
        quick=quick,
        recipe=recipe,
        seed=seed,
        start_from=start_from,
        set_name=set_name,
    )
    model = report.model
    if as_json:
        print_json(asdict(report) | {"model": model_json(model)})
        return
    print(f"Trained {model.name} on {counted(model.labels, 'label')} in {model.seconds:.0f} s.")
    if report.left_out:
        print(f"The few-shot set leaves out {counted(report.left_out, 'label')}; --all uses them.")
    if scores := model.dev_scores:
        rival = report.rival_scores
        versus = f", against {rival.headline:.1f} for {report.rival}" if rival else ""
        print(f"It has {scores} on {counted(scores.posts, 'dev post')}{versus}.")
    else:
        print("It is unmeasured: too few dev posts are labelled.")
    if model.active:
        print("It now serves.")
    else:
        stays = "The teachers keep" if report.rival == "teachers" else f"{report.rival} keeps"
        print(f"{stays} serving. `labeler models use {model.version}` overrules that.")


def pictures(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Every post's picture.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compute image features and captions, for labelled posts and the queue's head."""
    report = open_project(context).prepare_pictures(everything=everything)
    if as_json:
        print_json(report)
    else:
        captions = counted(report.captioned, "new caption")
        print(f"Prepared the pictures of {counted(report.posts, 'post')}, with {captions}.")


def download(
    context: typer.Context,
    text_only: Annotated[
        bool, typer.Option("--text-only", help="Leave out the models that only pictures need.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fetch the models that the settings name, to work offline."""
    folders = open_project(context).download(pictures=not text_only)
    if as_json:
        print_json({name: str(folder) for name, folder in folders.items()})
    else:
        print_table(("Model", "Folder"), folders.items())


@reads_posts
def predict(
    context: typer.Context,
    reading: ReadOptions,
    file: Annotated[
        Path, typer.Argument(help="Any file that `import` reads, or - for JSON Lines from stdin.")
    ],
    model: ChosenModel = None,
    contexts: Contexts = False,
) -> None:
    """Print a file's predictions as JSON Lines, as it is read. Nothing is imported."""
    from labeler.formats import jsonl, output

    bad_rows = 0

    def write(record: dict[str, Any]) -> None:
        jsonl.write_records([record], sys.stdout)
        sys.stdout.flush()

    def write_error(row: Skipped) -> None:
        nonlocal bad_rows
        bad_rows += row.rows
        write({"error": one_line(f"{row.place}: {row.cause}. {row.remedy}")})

    on_bad_row = None if reading.get("skip_bad") else write_error
    answers = open_project(context).predict(
        file, model=model, generate_contexts=contexts, on_bad_row=on_bad_row, **reading
    )
    for post, prediction in answers:
        write(output.prediction_record(post, prediction, answers.model, answers.task))
    if bad_rows:
        raise LabelerError(
            f'Could not answer {counted(bad_rows, "row")}. Each has an "error" line in its place, '
            "and all the others were answered."
        )


@reads_posts
def evaluate(
    context: typer.Context,
    reading: ReadOptions,
    file: Annotated[
        Path | None, typer.Argument(help="A labelled file. Default: the project's dev posts.")
    ] = None,
    model: ChosenModel = None,
    contexts: Contexts = False,
    vlm: Annotated[
        bool, typer.Option("--vlm", help="Score the vision-language model as the classifier.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score a model by exact match."""
    result = open_project(context).evaluate(
        file, model=model, generate_contexts=contexts, vlm=vlm, **reading
    )
    scores = result.scores
    if as_json:
        record = asdict(result)
        print_json({"model": result.model} | record.pop("scores") | record)
    else:
        rows = [_scores_row(result.model, scores)]
        rows += [_scores_row("without fusion", result.raw_scores)] if result.raw_scores else []
        rows += [_scores_row(f"  {name}", each) for name, each in result.by_category.items()]
        last = "F1 of spans alone" if scores.accuracy is None else "Accuracy"
        print_table(("Model", "Posts", "Precision", "Recall", "F1", last), rows)
    if result.unlabelled:
        note(f"Left out {counted(result.unlabelled, 'post')} with no label.")
    if result.seen_in_training:
        note(f"The model was trained on {result.seen_in_training} of these, which flatters it.")


def _scores_row(name: str, scores: Scores) -> tuple[object, ...]:
    last = scores.span_f1 if scores.accuracy is None else scores.accuracy
    figures = (f"{x:.1f}" for x in (scores.precision, scores.recall, scores.f1, last))
    return name, scores.posts, *figures


@models.callback(invoke_without_command=True)
def list_models(context: typer.Context, as_json: AsJson = False) -> None:
    """List the model versions."""
    if context.invoked_subcommand:
        return
    records = open_project(context).models()
    if as_json:
        print_json([model_json(each) for each in records])
    elif not records:
        note("There are no models yet. `labeler retrain` makes one.")
    else:
        print_table(
            ("Model", "Made (UTC)", "By", "Recipe", "Labels", "On dev", "State"), map(_row, records)
        )


def _row(model: ModelRecord) -> tuple[object, ...]:
    scores = model.dev_scores
    return (
        model.name,
        f"{model.created_at:%Y-%m-%d %H:%M}",
        "loop" if model.by_loop else "retrain",
        model.recipe,
        model.labels,
        f"{scores} ({counted(scores.posts, 'post')})" if scores else "unmeasured",
        "serving" if model.active else "" if model.has_weights else "weights removed",
    )


@models.command()
def use(
    context: typer.Context,
    version: Annotated[str, typer.Argument(help="Such as 3, gmp-3 or teachers.")],
) -> None:
    """Roll back or forward to a model version."""
    name = open_project(context).use_model(version)
    print("The teachers now serve." if name == "teachers" else f"{name} now serves.")


@models.command("export")
def export_model(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    model: Annotated[
        str | None, typer.Option(metavar="V", help="Such as 3. Default: the serving model.")
    ] = None,
) -> None:
    """Write a GMP to a folder that works without the project."""
    name = open_project(context).export_model(folder, model=model)
    print(f"Exported {name} to {folder}. Its README.md says how to use it.")
