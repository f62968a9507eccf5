from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import elu, leaky_relu, normalize

from kgalign.methods.base import fit
from kgalign.methods.baselines.alinet import two_hop_pairs
from kgalign.methods.baselines.gcn_gat import Gat, Gcn
from kgalign.methods.gaea.method import Gaea
from kgalign.methods.runtime import Runtime
from kgalign.nn.seed_batches import SeedBatch


def adjacency(task, self_loops):
    heads, _, tails = task.joint_triples().T
    matrix = torch.eye(task.entity_count) * self_loops
    matrix[heads, tails] = matrix[tails, heads] = 1
    return matrix


def dense_attention(matrix, rows, vectors):
    logits = leaky_relu((rows @ vectors[0])[:, None] + rows @ vectors[1], 0.2)
    return logits.masked_fill(matrix == 0, -torch.inf).softmax(dim=1).nan_to_num()


def encoded(kind, task):
    encoder = kind.configured("smoke").encoder(task, Runtime())
    return encoder, encoder.eval()(torch.arange(task.entity_count))


def test_gaeas_encoder_agrees_with_a_dense_one(small_task):
    task = small_task[0]
    encoder, fast = encoded(Gaea, task)
    rows, depths = encoder.entities, []
    for diagonal, vectors in zip(encoder.diagonals, encoder.attention, strict=True):
        rows = normalize(dense_attention(adjacency(task, 0), rows * diagonal, vectors) @ rows)
        depths.append(rows)
    parts, triples = [encoder.depths(depths)], task.joint_triples()
    for end in (2, 0):
        incidence = torch.zeros(task.entity_count, task.relation_count)
        incidence[triples[:, end], triples[:, 1]] = 1
        parts.append(normalize(incidence, p=1) @ encoder.relations)
    torch.testing.assert_close(fast, torch.cat(parts, dim=1))


def test_gcn_and_gat_agree_with_dense_ones(small_task):
    matrix = adjacency(small_task[0], 1)
    encoder, fast = encoded(Gcn, small_task[0])
    spread = matrix / (matrix.sum(0) * matrix.sum(1, keepdim=True)).sqrt()
    torch.testing.assert_close(
        fast, normalize(spread @ (spread @ encoder.entities + encoder.biases[0]) + encoder.biases[1])
    )
    encoder, fast = encoded(Gat, small_task[0])
    rows = encoder.entities
    for weights, vectors in zip(encoder.maps, encoder.attention, strict=True):
        rows = elu(dense_attention(matrix, rows @ weights, vectors) @ rows @ weights)
    torch.testing.assert_close(fast, rows)


def loss(task, **settings):
    torch.manual_seed(0)
    runtime = Runtime()
    encoder = Gaea.configured("smoke", **{"dropout": 0, "drop_rate": 0.5} | settings).encoder(task, runtime)
    return encoder.loss(SeedBatch.draw(encoder.seeds, task, 100), epoch=1).item()


def test_each_ablation_removes_its_own_term(small_task):
    task = small_task[0]
    on_original = loss(task, augmented_alignment=False, contrastive_weight=0)
    assert loss(task, drop_rate=0) == pytest.approx(on_original)
    assert loss(task, contrastive_weight=0) != pytest.approx(on_original)
    contrastive = loss(task) - loss(task, contrastive_weight=0)
    assert contrastive > 0
    assert loss(task, augmented_alignment=False) - on_original == pytest.approx(contrastive, rel=1e-3)


def test_without_relations_only_the_neighbour_vector_is_left(small_task):
    assert fit(Gaea.configured("smoke", relations=False, epochs=1), small_task[0], Runtime()).source.shape[1] == 64


def test_training_stops_when_validation_does_not_improve(small_task):
    steps = []
    fit(Gaea.configured("smoke", rate=1e-12, epochs=100), small_task[0], Runtime(observer=steps.append))
    assert steps[-1].number == 12  # the first check, and two more


def test_validation_links_never_reach_the_loss(small_task):
    method, task = Gaea.configured("smoke", epochs=4), small_task[0]
    scrambled = replace(task, validation=np.stack([task.validation[:, 0], task.validation[::-1, 1]], axis=1))
    torch.testing.assert_close(*(fit(method, given, Runtime()).source for given in (task, scrambled)))


def test_the_paper_profile_trains(small_task):
    steps = []
    fit(
        Gaea.configured("paper", width=16, epochs=20, first_check=10),
        small_task[0],
        Runtime(observer=steps.append),
    )
    first, last = (step.values["loss"] for step in steps if step.values)
    assert last < first


def test_alinets_two_hop_pairs_of_a_hand_worked_case(monkeypatch):
    monkeypatch.setattr("kgalign.methods.baselines.alinet.COMMON_PATHS", 1)
    # 0→1→2 has a triple of its own, and the relations of 1→2→3 and 0→2→3 are the commonest pair.
    triples = np.array([[0, 0, 1], [1, 0, 2], [0, 0, 2], [2, 1, 3], [3, 2, 4]])
    assert two_hop_pairs(triples, 5).tolist() == [[2, 4]]
