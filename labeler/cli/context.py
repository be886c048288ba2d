"""Commands about generated background knowledge."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from labeler.cli.options import AsJson, open_project
from labeler.cli.output import counted, note, print_json, print_table, printable
from labeler.core.errors import LabelerError

commands = typer.Typer()


@commands.callback(invoke_without_command=True)
def generate(
    context: typer.Context,
    choose: Annotated[
        bool, typer.Option("--choose", help="First try the templates on dev, and keep the best.")
    ] = False,
    among: Annotated[
        str, typer.Option(metavar="LIST", help="With --choose, only these: social,cultural.")
    ] = "",
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Generate at most N, the most urgent.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give hard posts contexts and second opinions, and tune their fusion on dev."""
    if context.invoked_subcommand:
        return
    if among and not choose:
        raise LabelerError("--among goes with --choose. Give both.")
    names = [name.strip() for name in among.split(",") if name.strip()]
    report = open_project(context).generate_contexts(choose=names or choose, limit=limit)
    if as_json:
        print_json(report)
        return
    if report.trials:
        ranked = sorted(report.trials.items(), key=lambda each: -(each[1].context_gain or 0))
        rows = (
            (name, f"{x.context_gain or 0:+.4f}", f"{x.macro_f1[x.fusion.strategy]:.1f}")
            for name, x in ranked
        )
        print_table(("Template", "Gain in log-likelihood", "Dev macro-F1"), rows)
    print(
        f"Generated {counted(report.generated, 'context')} with {printable(report.template)}. "
        f"Of {counted(report.hard, 'hard post')}, {report.hard - report.missing:,} have one."
    )
    if report.tuning is None:
        print("There are too few dev labels with sentiments to tune the fusion.")
    else:
        fusion, gain = report.tuning.fusion, report.tuning.context_gain
        if gain is not None:
            verdict = "so they are used" if gain > 0 else "so the loop makes no more for fusion"
            print(f"Contexts add {gain:+.3f} to a dev aspect's log-likelihood, {verdict}.")
        if fusion.beta and report.tuning.rescored:
            evidence = f"{counted(report.tuning.rescored, 'dev aspect')} with a second opinion"
            print(f"Fusing with α {fusion.alpha:g} and β {fusion.beta:g}, tried on {evidence}.")
        elif gain is not None or not fusion.beta:
            print("A second opinion does not help on dev, so nothing is fused.")
        scores = ((name, f"{each:.1f}") for name, each in report.tuning.macro_f1.items())
        print_table(("Strategy", "Dev macro-F1"), scores)


@commands.command()
def templates(context: typer.Context, as_json: AsJson = False) -> None:
    """List the templates: the shipped ones, and those in the project's templates folder."""
    project = open_project(context)
    found, in_use = project.context_templates(), project.context_template
    if as_json:
        print_json([{"name": x, "request": y, "in_use": x == in_use} for x, y in found.items()])
    else:
        rows = ((name + " (in use)" * (name == in_use), text) for name, text in found.items())
        print_table(("Template", "Request"), rows)


@commands.command()
def draft(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The new template's name, such as football.")],
    domain: Annotated[str, typer.Argument(help="What the posts are about, in a few words.")],
) -> None:
    """Have the generator draft a template for your domain."""
    project = open_project(context)
    path = project.draft_template(name, domain)
    print(printable(project.context_templates()[name]))
    note(f"Saved as {path}. Edit it, then try it with `labeler context --choose`.")


@commands.command("import")
def import_contexts(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="JSON Lines, or a JSON object of ids and texts.")],
    as_json: AsJson = False,
) -> None:
    """Add contexts that were made elsewhere."""
    report = open_project(context).import_contexts(file)
    if as_json:
        print_json(report)
    else:
        print(f"Imported {counted(report.imported, 'context')}.")
    if report.unknown:
        rows = counted(report.unknown, "row")
        note(f"Left out {rows} whose id is no post's, starting with {report.first_unknown}.")
    if report.empty:
        note(f"Left out {counted(report.empty, 'empty context')}.")
    if report.unused:
        note(
            f"{counted(report.unused, 'context')} from another generator or template will be used "
            "only when the settings name it. Rows without those two fields are always used."
        )


@commands.command()
def export(
    context: typer.Context,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: stdout.")
    ] = None,
) -> None:
    """Write every context as JSON Lines."""
    written = open_project(context).export_contexts(output or sys.stdout)
    note(f"Exported {counted(written, 'context')}.")
