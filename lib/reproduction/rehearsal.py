"""The route to a table on DWY100K, rehearsed on a generated pair of its size and layout.

    python -m reproduction.rehearsal [ENTITIES [SETTINGS]]

A copy of the library is told that DBP-WD lies on a local server. Notebook 02 then downloads it, checks it and trains.
"""

import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from kgalign.data import registry
from kgalign.data.download import checksum
from kgalign.data.generated import generate
from kgalign.experiments.checkout import require_checkout
from kgalign.experiments.record import Record
from reproduction.speed.launcher import launch

NAME = "dwy100k-dbp-wd"
SEEDS = 0.3


def write_pair(size: int, folder: Path) -> None:
    """A generated pair in DWY100K's layout."""
    pair = generate(size)
    split = pair.folds[1]
    links = np.concatenate([split.train, split.validation, split.test]) + np.array([0, size])
    tables = dict(zip(("sup_ent_ids", "ref_ent_ids"), np.split(links, [int(SEEDS * len(links))]), strict=True))
    for side, graph, start in (1, pair.source, 0), (2, pair.target, size):
        tables[f"triples_{side}"] = graph.triples + start
        tables[f"ent_ids_{side}"] = np.array(list(enumerate(graph.names, start)))
        tables[f"rel_ids_{side}"] = np.array(list(enumerate(graph.relations, start)))
    folder.mkdir()
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / name, sep="\t", header=False, index=False)


def copy_checkout(copy: Path, served: Path, url: str) -> None:
    """What the notebook needs of the checkout, with DBP-WD registered at `url` under the served files' checksums."""
    for part in ("lib", "notebooks", "results/published"):
        shutil.copytree(require_checkout("The rehearsal") / part, copy / part)
    remote = registry.REMOTES[NAME]
    register = copy / "lib/kgalign/data/benchmarks.toml"
    text = register.read_text().replace(remote.url, url)
    for name, expected in remote.files.items():
        text = text.replace(expected, checksum(served / name, remote.algorithm))
    register.write_text(text)


def rehearse(size: int, settings: str) -> tuple[dict[str, float], Record, pd.DataFrame]:
    """The notebook's `seconds` and `peak_memory_mb`, its run's record, and its headline table."""
    with TemporaryDirectory() as folder:
        copy = Path(folder)
        write_pair(size, copy / "served")
        handler = partial(SimpleHTTPRequestHandler, directory=copy / "served")
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            copy_checkout(copy, copy / "served", f"http://127.0.0.1:{server.server_port}/")
            words = ["env", f"PYTHONPATH={copy / 'lib'}", f"KGALIGN_DATA={copy / 'cache'}"]
            words += [
                sys.executable,
                "-m",
                "papermill",
                f"{copy}/notebooks/02-rpalign-table-2.ipynb",
                f"{copy}/out.ipynb",
            ]
            given = {"datasets": NAME, "seeds": "0", "settings": settings, "output_dir": f"{copy}/output"}
            try:
                cost, _ = launch([*words, *(word for name, value in given.items() for word in ("-p", name, value))])
            finally:
                server.shutdown()
        (record,) = map(Record.read, copy.glob("output/runs/rpalign/*.json"))
        return cost, record, pd.read_csv(copy / "output/tables/rpalign-headline.csv")


def main(size: str = "100000", settings: str = "{}") -> None:
    """Rehearse, and print what it cost."""
    cost, record, table = rehearse(int(size), settings)
    print(table.to_string(index=False))
    print(f"{cost['seconds']:.0f} s and {cost['peak_memory_mb']:,.0f} MB; the run took {record.cpu_seconds:.0f} CPU s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
