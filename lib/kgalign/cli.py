"""The `kgalign` command: argument parsing and nothing else. Imports are late, so that `--help` is instant."""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from kgalign.aligning.options import Options
from kgalign.data.protocol import Protocol
from kgalign.errors import KgalignError
from kgalign.methods import METHODS, PROFILES, method_class
from kgalign.settings import Settings, spelt

app = typer.Typer(
    help="Knowledge-graph entity alignment.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

PROFILE_HELP = " ".join(f"`{name}` is {meaning}." for name, meaning in PROFILES.items())
Profile = Annotated[str, typer.Option(help=PROFILE_HELP)]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
OutputDir = Annotated[Path, typer.Option(help="Where records and reports are written.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the method.")
]


def _option(name: str, flag: str | None = None, settings: type[Settings] = Options) -> Any:
    """The option for a field of `settings`, with that field's own description."""
    return typer.Option(flag or f"--{name.replace('_', '-')}", help=settings.descriptions()[name])


class HelpWithSettings(TyperCommand):
    """`kgalign run METHOD --help` also lists that method's settings."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        name = next((word for word in sys.argv[2:] if word in METHODS), None)
        if name is None:
            formatter.write_paragraph()
            formatter.write_text("`kgalign run METHOD --help` also lists the method's settings.")
            return
        method = method_class(name)
        with formatter.section(f"Settings of {name}, for --set"):
            defaults = method.defaults()
            formatter.write_dl([(f"{key}={spelt(defaults[key])}", text) for key, text in method.descriptions().items()])


def _assignments(texts: list[str] | None) -> dict[str, str]:
    for text in texts or []:
        if "=" not in text:
            raise KgalignError(f"Expected KEY=VALUE, got '{text}'.")
    return dict(text.split("=", 1) for text in texts or [])


@app.command(cls=HelpWithSettings)
def run(
    method: Annotated[str, typer.Argument(help=f"One of {', '.join(METHODS)}.")],
    dataset: Annotated[
        str, typer.Argument(help="A benchmark's name, demo, demo-SIZE, or a benchmark's folder or archive.")
    ],
    profile: Profile = "standard",
    fold: Annotated[int, _option("fold", settings=Protocol)] = 1,
    pool: Annotated[str, _option("pool", settings=Protocol)] = "test",
    seed: Annotated[int, _option("seed")] = 0,
    settings: Assignments = None,
    seed_ratio: Annotated[float | None, _option("seed_ratio", settings=Protocol)] = None,
    wrong_seeds: Annotated[float, _option("wrong_seeds", settings=Protocol)] = 0.0,
    scored_on: Annotated[str, _option("scored_on", settings=Protocol)] = "test",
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
    profile: Annotated[str | None, typer.Option(help=f"By default, each notebook's own. {PROFILE_HELP}")] = None,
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
    from kgalign.report.pages import write_report

    common = {"device": device, "output_dir": str(output_dir.expanduser().resolve())}
    given = common | ({"profile": profile} if profile else {}) | _assignments(parameters)
    if scheduler is None:
        succeeded = batch.reproduce(notebooks or [], given, workers.Processes(jobs), dry_run)
    else:
        from kgalign.experiments.cluster import connect

        with connect(scheduler) as cluster:
            succeeded = batch.reproduce(notebooks or [], given, cluster, dry_run)
    if not dry_run and (report := write_report(Path(given["output_dir"]))):
        print(f"The report is {report}.")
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
    context: typer.Context,
    source: Annotated[Path, typer.Argument(help="A table, an RDF file, or a benchmark's folder or archive.")],
    target: Annotated[Path, typer.Argument(help="The other graph; for a benchmark, the same folder again.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Links: .tsv, .csv, .nt, .rdf or .sssom.tsv.")],
    seeds: Annotated[Path | None, typer.Option(help="Links that are known.")] = None,
    rejected: Annotated[Path | None, typer.Option(help="Pairs that are known not to match.")] = None,
    decisions: Annotated[Path | None, typer.Option(help="The pairs that a review accepted and rejected.")] = None,
    candidates: Annotated[Path | None, typer.Option(help="Also write each source's ten best.")] = None,
    relations: Annotated[Path | None, typer.Option(help="Also write the matched relations and attributes.")] = None,
    id: Annotated[list[str] | None, _option("id")] = None,
    columns: Annotated[list[str] | None, _option("columns")] = None,
    attributes: Annotated[list[str] | None, _option("attributes", "--attribute")] = None,
    source_attributes: Annotated[Path | None, typer.Option(help="Attribute triples, or such relations.")] = None,
    target_attributes: Annotated[Path | None, typer.Option(help="The same for the target.")] = None,
    format: Annotated[list[str] | None, _option("format")] = None,
    skip_bad_lines: Annotated[bool, _option("skip_bad_lines")] = False,
    classes: Annotated[list[str] | None, _option("classes", "--class")] = None,
    signals: Annotated[list[str] | None, _option("signals")] = None,
    many_to_one: Annotated[bool, _option("many_to_one")] = False,
    must_agree: Annotated[list[str] | None, _option("must_agree")] = None,
    min_confidence: Annotated[float, _option("min_confidence")] = Options().min_confidence,
    encoder: Annotated[str | None, _option("encoder")] = None,
    source_base: Annotated[str, _option("source_base")] = "",
    target_base: Annotated[str, _option("target_base")] = "",
    method: Annotated[str, typer.Option(help="Others than evidence use structure alone, and need seeds.")] = "evidence",
    profile: Profile = "standard",
    settings: Assignments = None,
    device: Annotated[str, _option("device")] = "auto",
    seed: Annotated[int, _option("seed")] = 0,
) -> None:
    """Align your own two graphs, ontologies or tables, and write the links with their confidence."""
    from kgalign.io import export

    export.writer_of(output, export.LINKS)
    for path in filter(None, (candidates, relations)):
        export.writer_of(path, export.TABLES)
    inputs = (source, target, seeds, rejected, decisions, source_attributes, target_attributes)
    export.check_outputs(filter(None, (output, candidates, relations)), filter(None, inputs))
    if relations and method != "evidence":
        raise KgalignError("Only the method evidence matches relations.")
    if decisions and not decisions.exists():
        raise KgalignError(f"Cannot read {decisions}: No such file or directory.")

    from kgalign.aligning import aligner

    alignment = aligner.align(
        source,
        target,
        seeds,
        rejected=rejected,
        decisions=decisions,
        source_attributes=source_attributes,
        target_attributes=target_attributes,
        method=method,
        profile=profile,
        settings=_assignments(settings),
        **{name: context.params[name] for name in Options.model_fields},
    )
    alignment.write(output, candidates, relations)
    print(f"{alignment.summary()}\nWrote {len(alignment.links):,} links, seeds included, to {output}.")


@app.command()
def evaluate(
    links: Annotated[Path, typer.Argument(help="The links to score.")],
    reference: Annotated[Path, typer.Argument(help="The right links.")],
    seeds: Annotated[Path | None, typer.Option(help="Leave these links out of both.")] = None,
    complete: Annotated[bool, typer.Option("--complete", help="Count all links that it lacks as wrong.")] = False,
    format: Annotated[str | None, typer.Option(help="Of a file whose ending names none or the wrong one.")] = None,
    skip_bad_lines: Annotated[bool, _option("skip_bad_lines")] = False,
) -> None:
    """Score links against a reference. A link is judged if the reference has its source or its target."""
    from kgalign.aligning import evaluation

    print(
        evaluation.evaluate(
            links, reference, seeds=seeds, complete=complete, format=format, skip_bad_lines=skip_bad_lines
        )
    )


def main() -> None:
    """Run the command. An error that the user can put right is printed without a traceback."""
    gc.set_threshold(200_000)  # imports make many objects, and looking them over is a fifth of a short command
    atexit.register(gc.freeze)  # nor need they be looked over at the end
    try:
        app()
    except (KgalignError, OSError) as error:
        sys.exit(f"Error: {error}")
