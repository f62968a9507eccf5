"""Splink on two tables of people, from files to file, set up by hand as its manual advises.

python -m reproduction.speed.splink_peer FOLDER LINKS
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from kgalign.host import thread_count
from kgalign.matching.selection import resolve_conflicts

COLUMNS = ["id", "given", "family", "born", "street", "city", "phone"]
BLOCKS = [("given", "family"), ("family", "born"), ("given", "born"), ("phone",), ("street", "city"), ("born", "city")]
RANDOM_PAIRS = 5_000_000


def link(folder: Path, output: Path) -> None:
    """Six blocking rules, u from random pairs, m from two sessions of EM, and a greedy one-to-one cut at 0.5."""
    import duckdb
    import splink.comparison_library as compare
    from splink import DuckDBAPI, Linker, SettingsCreator, block_on

    database = DuckDBAPI(duckdb.connect(config={"threads": thread_count()}))
    tables = [database.register(_read(folder / f"{name}.csv"), dataset_display_name=name) for name in "ab"]
    settings = SettingsCreator(
        link_type="link_only",
        unique_id_column_name="id",
        blocking_rules_to_generate_predictions=[block_on(*columns) for columns in BLOCKS],
        comparisons=[
            *(compare.NameComparison(column) for column in COLUMNS[1:3]),
            *(compare.LevenshteinAtThresholds(column, [1, 2]) for column in COLUMNS[3:]),
        ],
        retain_matching_columns=False,
    )
    linker = Linker(tables, settings, log_level=None)
    training = linker.training
    training.estimate_probability_two_random_records_match([block_on("phone")], recall=0.5)
    training.estimate_u_using_random_sampling(RANDOM_PAIRS, seed=0)
    for columns in (("family", "born"), ("phone",)):
        training.estimate_parameters_using_expectation_maximisation(block_on(*columns))
    found = linker.inference.predict(threshold_match_probability=0.5).as_pyarrow_table().to_pandas()

    pairs = np.stack([pd.factorize(found[column])[0] for column in ("id_l", "id_r")], axis=1)
    kept = resolve_conflicts(pairs, found["match_weight"].to_numpy(), rounds=None)
    links = found.iloc[kept][["id_l", "id_r", "match_probability"]]
    links.to_csv(output, sep="\t", index=False, header=["source", "target", "confidence"])


def _read(path: Path) -> pa.Table:
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string()), strings_can_be_null=True)
    return csv.read_csv(path, csv.ReadOptions(column_names=COLUMNS, skip_rows=1), convert_options=as_text)


if __name__ == "__main__":
    link(*map(Path, sys.argv[1:]))
