"""Each baseline's fast computation against its published formula, written out plainly."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu, normalize, softplus

from kgalign.data.graph import Task, no_links
from kgalign.data.triples import with_inverses
from kgalign.methods import method_class
from kgalign.methods.baselines.imea_reasoning import Reasoner
from kgalign.methods.baselines.iptranse import paths
from kgalign.methods.baselines.lightea import Views
from kgalign.methods.baselines.rsn4ea import noise_chances
from kgalign.methods.baselines.sharing import relation_row_ids
from kgalign.methods.runtime import Runtime


def encoder_of(method, task, **settings):
    return method_class(method).configured("smoke", **settings).encoder(task, Runtime())


def assert_close(first, second):
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-3)


@pytest.fixture
def task(graph_of):
    rng = np.random.default_rng(0)
    source, target = (graph_of(rng.integers([8, 3, 8], size=(25, 3)), 8) for _ in range(2))
    return Task(source, target, np.array([[0, 1], [1, 0], [2, 2]]), no_links(), np.arange(3, 8), np.arange(3, 8))


def test_translation_energies_share_seed_rows_and_mute_known_triples(task):
    encoder = encoder_of("jape", task)
    rows, relations = encoder(torch.arange(16)), normalize(encoder.relations)
    assert torch.equal(rows[0], rows[9])
    heads, kinds, tails = encoder.triples.T
    true, false = encoder.energies(encoder.triples, lambda answers: torch.stack([answers, (answers + 8) % 16], dim=1))
    assert_close(true[:, 0], (rows[heads] + relations[kinds] - rows[tails]).square().sum(1))
    assert (false[:, 0] == 9).all()
    either = [(rows[(heads + a) % 16] + relations[kinds] - rows[(tails + 8 - a) % 16]).square().sum(1) for a in (0, 8)]
    matches = torch.isclose(torch.stack(either), false[:, 1], atol=1e-4)
    assert matches.any(dim=0).all()
    assert matches.any(dim=1).all()


def test_relations_share_a_row_only_if_their_iris_end_alike(task):
    def named(graph, *relations):
        return replace(graph, relations=np.array(relations, dtype=object))

    source = named(task.source, "http://zh.example.org/property/genre", "http://zh.example.org/property/a/b", "7")
    target = named(task.target, "7", "http://example.org/property/c/b", "http://example.org/terms#genre")
    both = replace(task, source=source, target=target)
    assert relation_row_ids(both).tolist() == [0, 1, 2, 3, 4, 0]
    for shared in (True, False):
        rows = encoder_of("jape", both, shared_relations=shared).relation_rows()
        assert torch.equal(rows[0], rows[5]) == shared


def test_naeas_attention_agrees_with_a_loop_over_triples(task):
    encoder = encoder_of("naea", task)
    for matrix in encoder.neighbour_map, encoder.edge_map:
        torch.nn.init.normal_(matrix)
    plain, attended = encoder.levels()
    steps = normalize(torch.cat([-encoder.relations, encoder.relations]))
    triples, (own, other) = with_inverses(encoder.training_triples(), 6), encoder.attention.T
    for entity in np.unique(triples[:, 0]):
        _, relations, neighbours = triples[triples[:, 0] == entity].T
        messages = plain[neighbours] @ encoder.neighbour_map + steps[relations] @ encoder.edge_map
        shares = leaky_relu(plain[entity] @ own + messages @ other, 0.2).softmax(0)
        assert_close(attended[entity], normalize((shares @ messages).tanh(), dim=0))


def test_iptranses_paths_of_a_hand_worked_case():
    triples = np.array([[0, 0, 1], [0, 0, 3], [1, 1, 2], [0, 2, 2], [2, 1, 3]])
    assert sorted(paths(triples, 4).tolist()) == [[0, 1, 2, 2], [2, 1, 0, 1]]


def test_gcn_align_agrees_with_a_dense_one(task):
    encoder, triples, matrix = encoder_of("gcn-align", task), task.joint_triples(), torch.eye(16)
    for head, relation, tail in triples[triples[:, 0] != triples[:, 2]]:
        own = triples[triples[:, 1] == relation]
        matrix[head, tail] += max(len(set(own[:, 2])) / len(own), 0.3)
        matrix[tail, head] += max(len(set(own[:, 0])) / len(own), 0.3)
    matrix /= (matrix.sum(0)[:, None] * matrix.sum(0)).sqrt()
    assert_close(encoder(torch.arange(16)), matrix @ (matrix @ normalize(encoder.entities)).relu())


def hamilton(first, second):
    (a, b), (c, d) = (part.unbind(-1) for part in first.unflatten(1, (2, -1, 2)).unbind(1))
    (e, f), (g, h) = (part.unbind(-1) for part in second.unflatten(1, (2, -1, 2)).unbind(1))
    halves = [
        (a * e - b * f - c * g - d * h, a * f + b * e + c * h - d * g),
        (a * g - b * h + c * e + d * f, a * h + b * g - c * f + d * e),
    ]
    return torch.stack([torch.stack(half, dim=-1) for half in halves], dim=1).flatten(1)


def rotation(first, second):
    (a, b), (c, d) = first.unflatten(1, (-1, 2)).unbind(-1), second.unflatten(1, (-1, 2)).unbind(-1)
    return torch.stack([a * c - b * d, a * d + b * c], dim=-1).flatten(1)


@pytest.mark.parametrize(
    ("variant", "compose", "parts"), [("transe", torch.add, 0), ("rotate", rotation, 1), ("quate", hamilton, 2)]
)
def test_a_ke_gcn_layer_is_a_gradient_step_on_the_energy(task, variant, compose, parts):
    encoder, (heads, kinds, tails) = encoder_of("ke-gcn", task, variant=variant), torch.tensor(task.joint_triples()).T
    rows, relations = torch.randn(16, 32), torch.randn(6, 32)
    found = encoder.layer(rows, relations)
    if parts:
        relations = normalize(relations.view(6, parts, -1, 2), dim=(1, 3)).flatten(1)
    inputs = rows.requires_grad_(), relations.requires_grad_()
    gradients = torch.autograd.grad((compose(rows[heads], relations[kinds]) - rows[tails]).square().sum(), inputs)
    for new, old, gradient, slots in zip(found, inputs, gradients, (torch.cat([heads, tails]), kinds), strict=True):
        assert_close(new, old - 0.3 * gradient / slots.bincount()[:, None])


def test_dual_amns_reflections_agree_with_a_loop_over_edges(task):
    encoder, between = encoder_of("dual-amn", task), defaultdict(lambda: defaultdict(list))
    for head, relation, tail in with_inverses(task.joint_triples(), 6).tolist():
        between[head][tail].append(relation)
    rows, attention, graph = torch.randn(16, 16), torch.randn(16), encoder.graph
    found = graph.gather(rows, normalize(graph.members.mean(encoder.relations)), attention)
    for entity, edges in between.items():
        mirrors = normalize(torch.stack([encoder.relations[relations].mean(0) for relations in edges.values()]))
        others = rows[list(edges)]
        reflected = others - 2 * (others * mirrors).sum(1, keepdim=True) * mirrors
        assert_close(found[entity], (mirrors @ attention).softmax(0) @ reflected)


def test_dual_amns_loss_agrees_with_its_formula(task):
    encoder = encoder_of("dual-amn", task, sample=None, dropout=0)
    rows, terms = encoder(torch.arange(16)), []
    for a, b in [*encoder.seeds, *encoder.seeds.flip(1)]:
        gaps = (rows[a] - rows[b]).square().sum() - (rows[a] - rows).square().sum(1) + 1
        gaps[a] = gaps[b] = 0
        terms.append((30 * (gaps - gaps.mean()) / gaps.std()).logsumexp(0))
    assert_close(encoder.loss(encoder.seeds), sum(terms) / 3)


def test_lighteas_labels_agree_with_dense_matrices_and_its_features_sketch_their_product(task):
    method = method_class("lightea")(label_width=16, relation_width=2048, slice_width=16)
    views, triples = Views.of(task, "cpu"), with_inverses(task.joint_triples(), 6)
    entities, relations = method.propagate(views, task.joint_links(task.seeds))
    tensor = torch.zeros(16, 12, 16).index_put_(tuple(torch.tensor(triples).T), torch.tensor(1.0))
    adjacency = tensor.sum(1) + torch.diag(tensor.sum((1, 2)) + tensor.sum((0, 1)))
    heads, arrivals = tensor.amax(2).T, tensor.amax(0).T
    labels = [(normalize(entities[:, :16]), torch.zeros(12, 16))]
    for _ in range(2):
        own, of_relations = labels[-1]
        labels.append((normalize(adjacency @ own + arrivals @ of_relations), normalize(heads @ own)))
    for found, plain in zip((entities, relations), zip(*labels, strict=True), strict=True):
        assert_close(found, normalize(torch.cat(plain, dim=1)))
    exact = normalize(torch.einsum("hrt,ri,tj->hij", tensor, relations, entities).flatten(1))
    features = method.features(views, entities, relations)
    assert (features @ features.T - exact @ exact.T).abs().max() < 0.05


def test_rsns_recurrence_and_noise_follow_their_formulas(task):
    encoder = encoder_of("rsn4ea", task, dropout=0)
    layer, inputs = encoder.network[0], torch.randn(3, 2, 32)
    state = cell = torch.zeros(2, 32)
    for step, found in zip(inputs, layer(inputs), strict=True):
        forget, write, show, news = (torch.cat([step, state], dim=1) @ layer.weights + layer.bias).chunk(4, dim=1)
        cell = forget.sigmoid() * cell + write.sigmoid() * news
        state = show.sigmoid() * cell
        assert_close(found, state)
    assert encoder.entities.expected.sum().item() == pytest.approx(encoder.entities.sample, rel=1e-4)


def test_rsns_noise_has_the_chances_of_drawing_until_enough_are_distinct():
    rng = np.random.default_rng(0)
    draws = (61 ** rng.random((4000, 200))).astype(int) - 1
    kept = np.concatenate([list(dict.fromkeys(row))[:20] for row in draws.tolist()])
    assert noise_chances(60, 20) == pytest.approx(np.bincount(kept) / 4000, abs=0.03)


def test_rsns_loss_is_noise_contrastive_estimation(task, monkeypatch):
    monkeypatch.setattr("kgalign.methods.baselines.rsn4ea.GROUP", 2)
    words = encoder_of("rsn4ea", task, sample=2).entities
    states, answers = torch.randn(4001, 32), torch.randint(16, (4001,))
    logits = states @ words.outputs.T + words.biases - words.expected.log()
    expected = softplus(-logits.gather(1, answers[:, None])).sum() + (softplus(logits) @ words.expected).sum()
    assert words.sample < words.noise
    assert words.loss(states, answers).item() == pytest.approx(expected.item(), rel=0.02)


def test_imeas_loss_is_the_cross_entropy_against_its_soft_targets(task):
    encoder, outputs = encoder_of("imea", task, classes=None), torch.randn(2, 32)
    targets = torch.full((2, 16), 0.4 / 16)
    targets[[0, 0, 1], [0, 9, 5]] += 0.6
    plain = -(targets * (outputs @ encoder.entities[:16].T).log_softmax(1)).sum(1).mean()
    named, classes = encoder.read(torch.tensor([[0, 9], [5, 0]]), encoder.drawn_classes(2))
    assert_close(encoder.guessing_loss(outputs, named, classes, torch.tensor([0.6, 0])), plain)


def test_imeas_triple_loss_translates_unit_rows(task):
    encoder = encoder_of("imea", task)
    encoder.relations.data = torch.tensor([[0.0, 5], [-2, 0]])
    ends = torch.tensor([[[3.0, 0], [0, 2]], [[1, 0], [0, 1]]])
    # The gaps are (1, 0) and (0, −1); with heads and tails exchanged, (−1, 2) and (−2, 1).
    assert encoder.triple_loss(ends, torch.tensor([0, 1])).item() == pytest.approx(1)
    assert encoder.triple_loss(ends.flip(1), torch.tensor([0, 1])).item() == pytest.approx(5)


def test_imeas_layer_is_torchs_transformer_layer_at_the_position_asked(task):
    layer, rows = encoder_of("imea", task).network[0].eval(), torch.randn(3, 5, 32)
    plain = torch.nn.TransformerEncoderLayer(32, 8, 32, 0, "gelu", batch_first=True)
    plain.linear1, *_, plain.linear2 = layer.feed
    plain.self_attn.out_proj = layer.mix
    for name in ("weight", "bias"):
        parts = [getattr(part, name) for part in (layer.query, layer.key, layer.value)]
        getattr(plain.self_attn, f"in_proj_{name}").data = torch.cat(parts)
    assert_close(layer(rows, slice(2, 3)), plain(rows)[:, 2:3])


def test_imeas_reasoning_agrees_only_where_the_edges_do(graph_of):
    graph = graph_of([[0, 0, 1], [0, 1, 2], [3, 0, 4], [5, 1, 2]])
    reasoner = Reasoner(Task(graph, graph, no_links(), no_links(), np.arange(6), np.arange(6)), Runtime())
    found = reasoner.agreement(torch.tensor([[0, 6], [0, 9], [5, 6]]), torch.eye(6).repeat(2, 1))
    assert found.tolist() == pytest.approx([1, 0, 1])
