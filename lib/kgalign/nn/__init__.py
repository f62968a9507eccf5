"""What trained methods share. A new part goes beside its like:

| Module | Parts |
|---|---|
| `interactions` | Triple scores: pRotatE, TransE, DistMult, ComplEx |
| `losses` | Self-adversarial, margin, two-limit and contrastive losses |
| `negative_sampling`, `seed_batches` | Negative samplers, for triples and for seed links |
| `layers`, `edges` | Graph attention and other layers, over sparse neighbourhoods |
| `embeddings`, `triple_training` | Embedding tables with their optimisers, and a training step on triples |
| `precision` | Mixed precision |
"""
