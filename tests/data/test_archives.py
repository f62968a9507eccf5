import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import kgalign
from kgalign import KgalignError, Study
from kgalign.data import archives, registry


def write_benchmark(folder, seeds=3):
    folder = Path(folder)
    folder.mkdir(parents=True)
    for side, first in ((1, 0), (2, 100)):
        (folder / f"triples_{side}").write_text("".join(f"{first + n}\t0\t{first + n + 1}\n" for n in range(9)))
    links = [f"{n}\t{100 + n}\n" for n in range(10)]
    (folder / "sup_ent_ids").write_text("".join(links[:seeds]))
    (folder / "ref_ent_ids").write_text("".join(links[seeds:]))


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_the_papers_split_is_found_in_a_publishers_folders(kind):
    for pair in ("dbp_wd", "dbp_yg"):
        for variant, seeds in (("mapping/0_1", 1), ("mapping/0_3", 3), ("sharing/0_3", 2)):
            write_benchmark(f"DWY100K/{pair}/{variant}", seeds)
    path = shutil.make_archive("all", kind, ".", "DWY100K") if kind else "DWY100K"
    assert len(registry.dataset(f"{path}/dbp_wd").load().folds[1].train) == 3
    assert kgalign.read_graph(f"{path}/dbp_yg", side=2).graph.size == 10
    with pytest.raises(KgalignError, match=r"holds several benchmarks: .*dbp_wd/mapping/0_3"):
        registry.dataset(path)


def test_links_that_are_not_split_give_30_percent_as_seeds():
    write_benchmark("zh_en", seeds=0)
    Path("zh_en/sup_ent_ids").unlink()
    for old, new in (("triples_1", "zh_rel_triples"), ("triples_2", "en_rel_triples"), ("ref_ent_ids", "ent_ILLs")):
        Path("zh_en", old).rename(f"zh_en/{new}")
    benchmark = registry.dataset("zh_en").load()
    assert (len(benchmark.folds[1].train), len(benchmark.folds[1].test)) == (3, 7)
    assert "0" in benchmark.source.names


def test_an_archive_writes_nothing_outside_its_folder_and_is_limited_in_size(monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("../escaped.tsv", "a\tr\tb\n" * 100_000)
    shutil.copy("a.zip", "b.zip")
    assert [path.name for path in archives.members(archives.unpacked(Path("a.zip").resolve()))] == ["escaped.tsv"]
    monkeypatch.setattr(archives, "ALWAYS_UNPACKED", 1000)
    with pytest.raises(KgalignError, match="unpacks to more than 100 times its size"):
        kgalign.read_graph("b.zip")


def test_a_tar_file_writes_nothing_outside_its_folder():
    with tarfile.open("a.tar", "w") as tape:
        for name in ("../up.tsv", f"{Path.cwd()}/absolute.tsv"):
            tape.addfile(tarfile.TarInfo(name))
    found = archives.members(archives.unpacked(Path("a.tar").resolve()))
    assert {path.name for path in found} == {"up.tsv", "absolute.tsv"}
    assert not Path("absolute.tsv").exists()


def test_two_folders_of_one_name_are_two_data_sets():
    write_benchmark("x/data", 3)
    write_benchmark("y/data", 5)
    study = Study(datasets=["x/data", "y/data"])
    study.plan("evidence", "evidence")
    assert study.run()["dataset"].tolist() == ["x/data", "y/data"]
