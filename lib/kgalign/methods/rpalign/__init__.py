"""RpAlign (Huang, Li, Peng et al., KBS 2022): alignment as the prediction of an anchor relation.

| Paper | Code |
|---|---|
| Figure 1, the loop | `method.RpAlign.fit` |
| 3.1.1, formulas 1 to 4: likely aligned relations | `augmentation.relation_triples` |
| 3.1.2, formula 5: anchor triples | `augmentation.anchor_triples` |
| 3.1.3: triples from aligned entities | `kgalign.data.triples.swapped_triples` |
| 3.2, formula 6: pRotatE and its loss | `method.RpAlign.learn`, `kgalign.nn.interactions`, `kgalign.nn.losses` |
| 3.3, formula 7: prediction | `method.RpAlign.predict` |
| 3.4, formulas 8 and 9: self-training | `method.RpAlign.pseudo_labels`, `self_training` |
| 4.2: settings | `settings.PAPER` |
"""
