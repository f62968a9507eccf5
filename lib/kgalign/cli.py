"""The `kgalign` command: argument parsing and nothing else. Imports are late, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kgalign.errors import KgalignError

app = typer.Typer(
    help="Knowledge-graph entity alignment.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Profile = Annotated[str, typer.Option(help="standard, paper or smoke.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
OutputDir = Annotated[Path, typer.Option(help="Where records and reports are written.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the method.")
]


def _assignments(texts: list[str] | None) -> dict[str, str]:
    for text in texts or []:
        if "=" not in text:
            raise KgalignError(f"Expected KEY=VALUE, got '{text}'.")
    return dict(text.split("=", 1) for text in texts or [])


@app.command()
def run(
    method: Annotated[str, typer.Argument(help="A method's name, such as rpalign or gaea.")],
    dataset: Annotated[
        str, typer.Argument(help="A benchmark's name, demo, demo-SIZE, or a benchmark folder.")
    ],
    profile: Profile = "standard",
    fold: int = 1,
    pool: Annotated[str, typer.Option(help="The candidates: test, or all unlinked entities.")] = "test",
    seed: int = 0,
    settings: Assignments = None,
    seed_ratio: Annotated[float | None, typer.Option(help="Share of all links to use as seeds.")] = None,
    wrong_seeds: Annotated[float, typer.Option(help="Share of the seeds to scramble.")] = 0.0,
    scored_on: Annotated[str, typer.Option(help="test, or validation for tuning.")] = "test",
    device: Device = "auto",
    output_dir: OutputDir = Path("output"),
    retrain: Annotated[bool, typer.Option("--retrain", help="Train even if the run has a record.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print the record alone on standard output.")] = False,
) -> None:
    """Train a method on a benchmark and score it."""
    from kgalign.experiments import running

    result = running.run(
        method,
        dataset,
        profile=profile,
        fold=fold,
        pool=pool,
        seed=seed,
        settings=_assignments(settings),
        device=device,
        output_dir=output_dir,
        retrain=retrain,
        seed_ratio=seed_ratio,
        wrong_seeds=wrong_seeds,
        scored_on=scored_on,
    )
    record = result.record
    cost = f"{record.seconds:.1f} s and {record.peak_memory_mb:,.0f} MB on {record.hardware}"
    print(record.to_json().strip() if json else f"{result}\n{cost}")


@app.command()
def reproduce(
    notebooks: Annotated[list[str] | None, typer.Argument(help="Names or paths; all by default.")] = None,
    profile: Profile = "standard",
    device: Device = "auto",
    output_dir: OutputDir = Path("output"),
    parameters: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="KEY=VALUE", help="Set a parameter of the notebooks."),
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Runs to train at once, each in its own process.")] = 1,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be trained.")] = False,
) -> None:
    """Train what the notebooks need, execute them through papermill, and render the report."""
    from kgalign.experiments import batch

    common = {"profile": profile, "device": device, "output_dir": str(output_dir.expanduser().resolve())}
    if not batch.reproduce(notebooks or [], common | _assignments(parameters), jobs, dry_run):
        raise typer.Exit(1)


@app.command()
def verify(
    methods: Annotated[list[str] | None, typer.Argument(help="Sample these methods only.")] = None,
    sample: Annotated[int, typer.Option(min=1, help="How many records to retrain.")] = 3,
    seed: Annotated[int | None, typer.Option(min=0, help="Fixes which records are drawn.")] = None,
    records: Annotated[Path | None, typer.Option(help="A folder to check in place of results/.")] = None,
    device: Device = "auto",
) -> None:
    """Retrain a sample of the committed records, and say whether each agrees within seed noise."""
    from kgalign.experiments import verification

    if not verification.verify(methods or [], sample, seed, records, device):
        raise typer.Exit(1)


def main() -> None:
    try:
        app()
    except (KgalignError, OSError) as error:
        sys.exit(f"Error: {error}")
