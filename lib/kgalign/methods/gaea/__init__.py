"""GAEA (Xie, Zeng, Zhou and Tan, PAKDD 2023): a graph encoder trained on two views of each graph.

| Slide | Code |
|---|---|
| Entity-Relation Encoder | `encoder.GaeaEncoder.forward` |
| Augmented graph generation | `augmentation.drop_edges` |
| Alignment loss, contrastive loss | `encoder.GaeaEncoder.loss` |
| Settings, and the steps to override | `method.Gaea` |
"""
