import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from kgalign.aligning import spelling, vectors
from kgalign.aligning.competition import Competition
from kgalign.aligning.confidence import Calibration, Decoys, shares
from kgalign.aligning.texts import Texts
from kgalign.data.graph import distinct_rows


@pytest.mark.parametrize(
    "same",
    [
        ("1000", "1,000", "1e3", "1 000", "1.000,0", '"1000.0"^^xsd:double', "+1000", "$1,000.00"),
        ("1990-09-28", "28.09.1990", "9/28/1990", "19900928", "Sep 28th, 1990", "1990-09-28T00:00:00Z"),
        ("212/677-0606", "(212) 677 0606"),
        ("Café Müller", '"cafe  muller"@de', "CafeMuller"),
    ],
)
def test_values_are_equal_across_spellings(same):
    assert Texts(same).are_equal(np.zeros(len(same), dtype=int), np.arange(len(same))).all()


@pytest.mark.parametrize(
    "different",
    [
        ("1000", "100"),
        ("-5", "5"),
        ("1.5", "15"),
        ("1990-01-02", "1990-02-01"),
        ("C++", "C#"),
        ("C", "C++"),
        ("AB+", "AB−"),
        ("O-", "O"),
        ("3/4", "34"),
        ("10.1.11.2", "10.11.1.2"),
        ("山西省", "陕西省"),
        ("flat 1 12", "flat 11 2"),
    ],
)
def test_normalising_never_merges_what_differs(different):
    assert not Texts(different).are_equal(np.array([0]), np.array([1])).any()


def test_a_name_may_hold_a_slash():
    names = ["AC/DC", "S%C3%A3o_Paulo", "b", "c"]
    assert spelling.own_parts(["http://example.org/" + name for name in names]) == ["AC/DC", "São_Paulo", "b", "c"]


def test_trigram_cosines_and_their_search_are_scikit_learns():
    texts = ["newyork", "york12", "banana", "bandana", "yorkshire", "newark"]
    rows = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), binary=True).fit_transform(
        f"^{text}$" for text in texts
    )
    plain = (rows @ rows.T).toarray()
    ours = vectors.Vectors(vectors.trigrams(texts))
    assert ours.compare(*np.indices(plain.shape).reshape(2, -1))[0] == pytest.approx(plain.ravel(), abs=1e-6)
    assert ours.nearest(np.arange(3), np.arange(3, 6), 1)[:3, 1].tolist() == plain[:3, 3:].argmax(axis=1).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_the_matching_and_its_decoys_are_those_of_a_plain_greedy_loop(seed):
    rng = np.random.default_rng(seed)
    pairs = distinct_rows(rng.integers(12, size=(50, 2)))
    scores = rng.normal(size=len(pairs))

    def greedy(deleted_target=None):
        links = {}
        for row in np.argsort(-scores):
            source, target = pairs[row]
            if source not in links and target != deleted_target and target not in pairs[list(links.values()), 1]:
                links[source] = row
        return links

    found = Competition.of(pairs, scores)
    assert set(found.links) == set(greedy().values())
    again = [greedy(target).get(source) for source, target in pairs[found.links]]
    assert found.decoys(0, np.zeros(len(pairs), dtype=bool)).tolist() == [
        -np.inf if row is None else scores[row] for row in again
    ]


@pytest.mark.parametrize("shared", [0, 400, 1600])
def test_confidence_is_true_on_scores_whose_truth_is_known(shared):
    rng, size = np.random.default_rng(shared), 2000
    pairs = distinct_rows(
        np.concatenate([rng.integers(size, size=(10 * size, 2)), np.arange(shared).repeat(2).reshape(-1, 2)])
    )
    is_right = (pairs[:, 0] == pairs[:, 1]) & (pairs[:, 0] < shared)
    scores = rng.normal(np.where(is_right, 16, 0), 4)  # a step of 1 is then one nat
    competition = Competition.of(pairs, scores)
    wrong = [competition.decoys(side, np.zeros(len(pairs), dtype=bool)) for side in (0, 1)]
    confidence = shares(competition, Calibration.of(Decoys(scores[competition.links], wrong, (size, size)), 4), False)
    is_link = confidence >= 0.5
    if shared:
        assert is_right[is_link].sum() > 0.7 * shared
        assert confidence[is_link].mean() == pytest.approx(is_right[is_link].mean(), abs=0.05)
    else:
        assert is_link.sum() <= 0.01 * size
