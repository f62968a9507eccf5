"""RpAlign's loop: augment, train, predict through the anchor relation, label, and again."""

import math
import time
from dataclasses import replace

import numpy as np
import torch

from kgalign.data.graph import Ids, Task, counterparts, distinct_rows, no_links
from kgalign.matching.scorers import EmbeddingScorer, ListScorer
from kgalign.methods.rpalign import augmentation, self_training
from kgalign.methods.rpalign.settings import RpAlignSettings
from kgalign.parts.checkpoints import Kept
from kgalign.parts.runtime import Runtime, Step, require_finite
from kgalign.parts.seeding import swapped_triples
from kgalign.parts.tables import AdamTable, RowAdamTable, RowRmsTable
from kgalign.parts.triple_training import KnownTriples, TripleModel, draw_batches, subsampling_weights
from kgalign.parts.tuning import short_products

LISTED = 12  # targets a source, for the history's metrics
RIVALS = 3  # of those, how many may be rivals
REPORT_EVERY = 500  # steps


class RpAlign(RpAlignSettings):
    def fit(self, task: Task, runtime: Runtime) -> EmbeddingScorer:
        model, triples = self._model(task, runtime), task.joint_triples()
        runtime.facts.update(parameters=model.entities.weight.numel() + model.relations.weight.numel())
        runtime.facts.update(graph_triples=len(triples))
        kept = Kept(pairs=no_links(), rivals=np.empty((0, 3), dtype=np.int64))
        for iteration in runtime.rounds(self.iterations, kept, *model.tables):
            pairs = kept["pairs"]
            links = task.joint_links(np.concatenate([task.seeds, pairs]))
            generated = self.generated(task, links)
            with short_products(self.short_products):
                augmented = distinct_rows(np.concatenate([triples, *generated.values()]))
                values = self._train(model, augmented, kept["rivals"], iteration, task, runtime)
            values |= {f"{kind}_triples": len(rows) for kind, rows in generated.items()} | {"pairs": len(pairs)}
            scorer = self._scorer(model, task)
            with short_products(self.short_products):
                ranking = scorer.top_k(task.source_candidates, task.target_candidates, LISTED)
            runtime.report(Step(iteration, self.iterations, values, ListScorer.of_ranking(ranking), pairs))
            share = self_training.labelled_share(iteration + 1, self.warm_up, self.first_share, self.share_increase)
            if self.self_training and share and iteration < self.iterations:
                older = pairs if self.keep_better else no_links()
                proposed = self_training.propose(
                    ranking, older, scorer.pair_scores(older), self.confidence == "lead", self.choices
                )
                kept["pairs"] = pairs = proposed[: round(share * len(proposed))]
                near = task.joint_links(ranking.pairs(RIVALS))
                kept["rivals"] = self_training.rivals(near, task.joint_links(pairs), task.entity_count)
        return replace(scorer, notes={"links": torch.from_numpy(links)})

    def generated(self, task: Task, links: Ids) -> dict[str, Ids]:
        """The triples that each augmentation in use makes from `links`, in joint ids."""
        triples, partner = task.joint_triples(), counterparts(links, task.entity_count)
        kinds = {"anchor": augmentation.anchor_triples(links, task.relation_count)}
        if self.aligned_relations:
            kinds["relation"] = augmentation.relation_triples(triples, partner, task.relation_count, self.relation_conflicts)
        if self.aligned_entities:
            kinds["swapped"] = swapped_triples(triples, partner, both_ends=self.swap == "both-ends")
        return kinds

    def _model(self, task: Task, runtime: Runtime) -> TripleModel:
        """The anchor relation is the last row of the relations."""
        interaction = self.interaction()
        entities, relations = (
            interaction.initial(task.entity_count),
            interaction.initial(task.relation_count + 1),
        )
        if self.seed_spread:
            shared = replace(interaction, spread=self.seed_spread).initial(len(task.seeds))
            entities[task.joint_links(task.seeds)] = shared[:, None]
        table = {"adam": AdamTable, "row-adam": RowAdamTable, "row-rms": RowRmsTable}[self.optimiser]
        start = interaction.initial_modulus()
        return TripleModel(
            interaction,
            table(entities.to(runtime.device), self.cubic_penalty),
            table(relations.to(runtime.device), self.cubic_penalty),
            None if start is None else table(torch.full((1, 1), start, device=runtime.device)),
            self.temperature,
            self.negative_weight,
        )

    def _train(
        self, model: TripleModel, triples: Ids, rivals: Ids, iteration: int, task: Task, runtime: Runtime
    ) -> dict[str, float]:
        anchor, rate, chunks = task.relation_count, self.rate_at(iteration), self.batch // self.chunk
        steps = self.steps or math.ceil(
            self.epochs * (len(task.source.triples) + len(task.target.triples)) / self.batch
        )
        weights = subsampling_weights(triples) * np.where(triples[:, 1] == anchor, self.anchor_weight, 1)
        known = KnownTriples.of(triples, task.entity_count, runtime) if self.filtered else None
        contested = runtime.tensor(np.insert(rivals, 1, anchor, axis=1))
        started, loss = time.perf_counter(), torch.zeros((), device=runtime.device)
        for step, batch in enumerate(draw_batches(triples, weights, steps, self.batch, runtime), 1):
            if self.rival_every and len(rivals) and step % self.rival_every == 0:
                drawn = contested[torch.randint(len(rivals), (chunks, self.chunk), device=runtime.device)]
                loss += model.step(drawn[..., :3], drawn[..., 3], False, rate, known)
            else:
                extra = torch.randint(task.entity_count, (chunks, self.uniform_negatives), device=runtime.device)
                loss += model.step(batch.view(chunks, self.chunk, 3), extra, bool(runtime.rng.integers(2)), rate, known)
            if step % REPORT_EVERY == 0 or step == steps:
                require_finite("loss", loss.item(), iteration)
                runtime.report(Step(round(iteration - 1 + step / steps, 2), self.iterations))
        speed = steps * self.batch / (time.perf_counter() - started)
        return {"loss": loss.item() / steps, "triples": len(triples), "triples_per_second": speed}

    def _scorer(self, model: TripleModel, task: Task) -> EmbeddingScorer:
        source, target = model.entities.weight.split_with_sizes([task.source.size, task.target.size])
        if self.prediction == "anchor":
            queries = model.interaction.query(source, model.relations.weight[-1], backward=False)
            return model.interaction.search(queries, target, model.modulus.weight if model.modulus else None)
        if self.prediction == "circle-cosine":
            source, target = (model.interaction.circle(rows) for rows in (source, target))
        return EmbeddingScorer.cosine(source, target)
