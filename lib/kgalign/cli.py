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
    dataset: Annotated[str, typer.Argument(help="A benchmark's name, demo, demo-SIZE, or a benchmark folder.")],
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
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on the Dask cluster of this scheduler.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be trained.")] = False,
) -> None:
    """Train what the notebooks need, execute them through papermill, and render the report."""
    if scheduler is not None and jobs > 1:
        raise KgalignError("Give --jobs or --scheduler, not both. A cluster trains one run on each of its workers.")
    from kgalign.experiments import batch, workers

    common = {"profile": profile, "device": device, "output_dir": str(output_dir.expanduser().resolve())}
    given = common | _assignments(parameters)
    if scheduler is None:
        succeeded = batch.reproduce(notebooks or [], given, workers.Processes(jobs), dry_run)
    else:
        from kgalign.experiments.cluster import connect

        with connect(scheduler) as cluster:
            succeeded = batch.reproduce(notebooks or [], given, cluster, dry_run)
    if not succeeded:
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


@app.command()
def align(
    source: Annotated[Path, typer.Argument(help="Triples as TSV, CSV, Parquet or RDF, or a benchmark folder.")],
    target: Annotated[Path, typer.Argument(help="The other graph; for a benchmark, the same folder again.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Links: .tsv, .csv, .nt, .rdf or .sssom.tsv.")],
    seeds: Annotated[Path | None, typer.Option(help="Links that are known.")] = None,
    rejected: Annotated[Path | None, typer.Option(help="Pairs that are known not to match.")] = None,
    candidates: Annotated[Path | None, typer.Option(help="Also write each source's ten best.")] = None,
    relations: Annotated[Path | None, typer.Option(help="Also write the matched relations.")] = None,
    method: str = "evidence",
    profile: Profile = "standard",
    settings: Assignments = None,
    signals: Annotated[list[str] | None, typer.Option(help="Any of structure,names,values.")] = None,
    min_confidence: Annotated[float, typer.Option(help="Links below this are left out.")] = 0.5,
    classes: Annotated[list[str] | None, typer.Option("--class", help="Link entities of this type only.")] = None,
    columns: Annotated[list[str] | None, typer.Option(help="A header's names: HEAD,RELATION,TAIL.")] = None,
    attributes: Annotated[list[str] | None, typer.Option("--attribute", help="A relation to literals.")] = None,
    source_attributes: Annotated[Path | None, typer.Option(help="Attribute triples, or such relations.")] = None,
    target_attributes: Annotated[Path | None, typer.Option(help="The same for the target.")] = None,
    source_base: Annotated[str, typer.Option(help="Goes before identifiers that are not IRIs, in RDF.")] = "",
    target_base: Annotated[str, typer.Option(help="The same for the target.")] = "",
    encoder: Annotated[str | None, typer.Option(help="A sentence-transformers model's name or folder.")] = None,
    device: Device = "auto",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the random numbers.")] = 0,
) -> None:
    """Align your own two graphs, and write the links with their confidence."""
    from kgalign.aligning import export

    export.format_of(output, export.LINKS)
    for path in filter(None, (candidates, relations)):
        export.format_of(path, export.TABLES)
    inputs = (source, target, seeds, rejected, source_attributes, target_attributes)
    export.check_outputs(filter(None, (output, candidates, relations)), filter(None, inputs))
    if relations and method != "evidence":
        raise KgalignError("Only the method evidence matches relations.")

    from kgalign.aligning import aligner

    alignment = aligner.align(
        source,
        target,
        seeds,
        rejected=rejected,
        method=method,
        profile=profile,
        settings=_assignments(settings),
        signals=signals,
        min_confidence=min_confidence,
        classes=classes or (),
        columns=columns or (),
        attributes=attributes or (),
        source_attributes=source_attributes,
        target_attributes=target_attributes,
        source_base=source_base,
        target_base=target_base,
        encoder=encoder,
        device=device,
        seed=seed,
    )
    alignment.write(output, candidates, relations)
    print(f"{alignment.summary()}\nWrote {len(alignment.links):,} links, seeds included, to {output}.")


@app.command()
def evaluate(
    links: Path,
    reference: Path,
    seeds: Annotated[Path | None, typer.Option(help="Leave these links out of both.")] = None,
    complete: Annotated[bool, typer.Option("--complete", help="Count all links that it lacks as wrong.")] = False,
) -> None:
    """Score links against a reference. A link is judged if the reference has its source or its target."""
    from kgalign.aligning import evaluation

    print(evaluation.evaluate(links, reference, seeds=seeds, complete=complete))


def main() -> None:
    try:
        app()
    except (KgalignError, OSError) as error:
        sys.exit(f"Error: {error}")
