"""RpAlign's loop (Figure 1 of the paper), with one function for each of its steps."""

import math
import time
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kgalign.data.graph import Ids, Task, counterparts, distinct_rows, no_links
from kgalign.data.triples import swapped_triples
from kgalign.matching.proposals import proposed_pairs
from kgalign.matching.scorers import ListScorer, Ranking
from kgalign.matching.search import EmbeddingScorer
from kgalign.matching.selection import merge_pairs, select
from kgalign.methods.checkpoints import LoopState
from kgalign.methods.rpalign import augmentation, self_training
from kgalign.methods.rpalign.settings import RpAlignSettings
from kgalign.methods.runtime import Runtime, Step, require_finite
from kgalign.nn.embeddings import AdamEmbedding, RowAdamEmbedding, RowRmsEmbedding
from kgalign.nn.losses import self_adversarial_loss
from kgalign.nn.negative_sampling import TripleFilter
from kgalign.nn.precision import mixed_precision
from kgalign.nn.triple_training import TripleModel, draw_batches, subsampling_weights

LISTED = 12  # targets a source, for pseudo-labels and the history's metrics
RIVALS = 3  # of those, how many may become hard negatives
PROPOSED = 32  # targets that the structure proposes for a source, where not all are scored
SAMPLED = 1024  # random targets that every source meets then
REPORT_EVERY = 500  # steps
OPTIMISERS = {"adam": AdamEmbedding, "row-adam": RowAdamEmbedding, "row-rms": RowRmsEmbedding}


class RpAlign(RpAlignSettings):
    """RpAlign: embed both graphs as one, joined by an anchor relation, and predict that relation.

    A subclass can override `augment`, `interaction`, `negative_sampler`, `loss`, `predict` or `pseudo_labels`.
    """

    def fit(self, task: Task, runtime: Runtime) -> EmbeddingScorer:
        """Augment, learn, predict and label, once for each iteration."""
        model = self.initial_model(task, runtime)
        triples = task.joint_triples()
        runtime.facts["parameters"] = model.entities.weight.numel() + model.relations.weight.numel()
        runtime.facts["graph_triples"] = len(triples)
        state = LoopState(pairs=no_links(), listed=None, rivals=np.empty((0, 3), dtype=np.int64))

        for iteration in runtime.rounds(self.iterations, state, *model.tables):
            links = task.joint_links(np.concatenate([task.seeds, state["pairs"]]))
            generated = self.augment(task, links)
            training_triples = distinct_rows(np.concatenate([triples, *generated.values()]))
            with mixed_precision(self.short_products):
                values = self.learn(model, training_triples, state["rivals"], iteration, task, runtime)
                scorer = self.predict(model, task)
                ranking = self.best_targets(scorer, task, state["listed"], runtime)
            state["listed"] = ranking.targets

            values |= {f"{kind}_triples": len(rows) for kind, rows in generated.items()}
            values["pairs"] = len(state["pairs"])
            exact_lists = ListScorer.of_ranking(ranking) if self.searches_all(task) else None
            runtime.report(Step(iteration, self.iterations, values, exact_lists, state["pairs"]))

            share = self_training.labelled_share(iteration + 1, self.warm_up, self.first_share, self.share_increase)
            if self.self_training and share and iteration < self.iterations:
                state["pairs"] = self.pseudo_labels(scorer, ranking, state["pairs"], share)
                near = task.joint_links(ranking.pairs(RIVALS))
                state["rivals"] = self_training.hard_negatives(
                    near, task.joint_links(state["pairs"]), task.entity_count
                )
        return replace(scorer, notes={"links": torch.from_numpy(links)})

    def initial_model(self, task: Task, runtime: Runtime) -> TripleModel:
        """Random embeddings of all entities and relations. The anchor relation is the last row of the relations."""
        interaction = self.interaction()
        entities = interaction.initial(task.entity_count)
        relations = interaction.initial(task.relation_count + 1)
        if self.seed_spread:
            shared = replace(interaction, spread=self.seed_spread).initial(len(task.seeds))
            entities[task.joint_links(task.seeds)] = shared[:, None]
        table = OPTIMISERS[self.optimiser]
        modulus = interaction.initial_modulus()
        return TripleModel(
            interaction,
            table(entities.to(runtime.device), self.cubic_penalty),
            table(relations.to(runtime.device), self.cubic_penalty),
            None if modulus is None else table(torch.full((1, 1), modulus, device=runtime.device)),
            self.loss,
        )

    def augment(self, task: Task, links: Ids) -> dict[str, Ids]:
        """Section 3.1: the triples (n, 3) that each augmentation generates from `links` (m, 2), in joint ids."""
        triples = task.joint_triples()
        partner = counterparts(links, task.entity_count)
        generated = {"anchor": augmentation.anchor_triples(links, anchor=task.relation_count)}
        if self.aligned_relations:
            generated["relation"] = augmentation.relation_triples(
                triples, partner, task.relation_count, self.relation_conflicts
            )
        if self.aligned_entities:
            generated["swapped"] = swapped_triples(triples, partner, both_ends=self.swap == "both-ends")
        return generated

    def learn(
        self, model: TripleModel, triples: Ids, rivals: Ids, iteration: int, task: Task, runtime: Runtime
    ) -> dict[str, float]:
        """Section 3.2: one iteration's training steps on `triples`. Returns the mean loss and the pace."""
        anchor = task.relation_count
        rate = self.rate_at(iteration)
        own_triples = len(task.source.triples) + len(task.target.triples)
        steps = self.steps or math.ceil(self.epochs * own_triples / self.batch)
        chunks = (self.batch // self.chunk, self.chunk)
        weights = subsampling_weights(triples) * np.where(triples[:, 1] == anchor, self.anchor_weight, 1)
        known = TripleFilter.of(triples, task.entity_count, runtime.device) if self.filtered else None
        contested = runtime.tensor(np.insert(rivals, 1, anchor, axis=1))  # rows of e, r_a, e′, rival

        started = time.perf_counter()
        total_loss = torch.zeros((), device=runtime.device)
        batches = draw_batches(triples, weights, steps, self.batch, runtime.rng, runtime.device)
        for step, batch in enumerate(batches, 1):
            if self.rival_every and len(rivals) and step % self.rival_every == 0:
                drawn = contested[torch.randint(len(rivals), chunks, device=runtime.device)]
                total_loss += model.step(drawn[..., :3], drawn[..., 3], False, rate, known)
            else:
                batch = batch.view(*chunks, 3)
                backward = bool(runtime.rng.integers(2))
                negatives = self.negative_sampler(batch[..., 0 if backward else 2], task)
                total_loss += model.step(batch, negatives, backward, rate, known)
            if step % REPORT_EVERY == 0 or step == steps:
                require_finite("loss", total_loss.item(), iteration)
                runtime.report(Step(round(iteration - 1 + step / steps, 2), self.iterations))
        pace = steps * self.batch / (time.perf_counter() - started)
        return {"loss": total_loss.item() / steps, "triples": len(triples), "triples_per_second": pace}

    def negative_sampler(self, answers: Tensor, task: Task) -> Tensor:
        """Draw the negatives that each chunk of triples gets besides its own answers.

        Args:
            answers: The entities to be predicted, in joint ids, of shape (chunks, c).
            task: The task in hand.

        Returns:
            Joint ids, of shape (chunks, m) for any m.
        """
        return torch.randint(task.entity_count, (len(answers), self.uniform_negatives), device=answers.device)

    def loss(self, true: Tensor, negative: Tensor, excluded: Tensor) -> Tensor:
        """Formula 6: the loss of each triple, of shape (chunks, c).

        Args:
            true: The triples' scores γ − d_r(h, t), of shape (chunks, c).
            negative: The scores with each candidate in the answer's place, of shape (chunks, c, n).
            excluded: True where a candidate is no negative, such as the answer itself; of that shape too.
        """
        return self_adversarial_loss(true, negative, excluded, self.temperature, self.negative_weight)

    def predict(self, model: TripleModel, task: Task) -> EmbeddingScorer:
        """Section 3.3: score a pair as the triple (e_s, r_a, e_t). Formula 7's softmax leaves the ranks as they are."""
        source, target = model.entities.weight.split_with_sizes([task.source.size, task.target.size])
        if self.prediction == "cosine":
            return EmbeddingScorer.cosine(source, target)
        if self.prediction == "circle-cosine":
            return EmbeddingScorer.cosine(model.interaction.circle(source), model.interaction.circle(target))
        anchor = model.relations.weight[-1]
        queries = model.interaction.query(source, anchor, backward=False)
        return model.interaction.search(queries, target, model.modulus.weight if model.modulus else None)

    def searches_all(self, task: Task) -> bool:
        """Whether the task is small enough for each iteration to score every pair of candidates."""
        return len(task.source_candidates) * len(task.target_candidates) <= (self.exact_pairs or math.inf)

    def best_targets(self, scorer: EmbeddingScorer, task: Task, listed: Ids | None, runtime: Runtime) -> Ranking:
        """Each candidate source's best targets, given those of the iteration before, of shape (sources, k).

        The paper scores all pairs. On a large task a source meets only its earlier targets, those that share linked
        neighbours with it, and a sample, which tells how high a wrong target scores.
        """
        sources = task.source_candidates
        targets = task.target_candidates
        if self.searches_all(task):
            return scorer.top_k(sources, targets, LISTED)
        sampled = scorer.top_k(sources, runtime.rng.permutation(targets)[:SAMPLED], RIVALS)
        earlier = sampled if listed is None else Ranking(sources, listed, np.zeros(listed.shape))
        proposed = proposed_pairs(task, np.concatenate([task.seeds, earlier.pairs(1)]), PROPOSED)
        pairs = distinct_rows(np.concatenate([earlier.pairs(), proposed, sampled.pairs()]))
        rows = np.searchsorted(sources, pairs[:, 0])
        return Ranking.of_pairs(sources, rows, pairs[:, 1], scorer.pair_scores(pairs), LISTED, 0.0)

    def pseudo_labels(self, scorer: EmbeddingScorer, ranking: Ranking, older: Ids, share: float) -> Ids:
        """Section 3.4: the pairs that the next iteration treats as links, of shape (n, 2).

        Args:
            scorer: The present model.
            ranking: The best targets of each source that is no seed.
            older: The pseudo-labels so far.
            share: N, as a fraction.
        """
        pairs, scores = select(ranking, self.choices)  # formulas 8 and 9
        if self.keep_better:
            pairs, scores = merge_pairs(pairs, scores, older, scorer.pair_scores(older))
        if self.confidence == "lead":
            pairs = pairs[np.argsort(-self_training.leads(ranking, pairs, scores), kind="stable")]
        return pairs[: round(share * len(pairs))]
