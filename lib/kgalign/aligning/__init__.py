"""Aligning a user's own two graphs. `aligner.align` calls these steps in turn:

1. `entities` and `ontology` say what can be linked in each graph, and `texts` numbers their values.
2. `choosing`, with `pairing` and `identifiers`, finds which attributes correspond and can be trusted.
3. Each of the `signals` proposes candidate pairs, and gives them named features.
4. `solving` runs the rest. `scoring` sums the weighted features, and learns the weights from the surest links.
5. `competition` picks the links, and `confidence` measures on decoys how often such links are wrong.

The result is an `alignment.Alignment`.
"""
