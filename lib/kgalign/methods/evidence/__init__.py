"""Evidence propagation: two entities match as far as their neighbours match through matching relations.

| Module | Job |
|---|---|
| `method`, `settings`, `confidence` | The schedule of rounds, and how far its result can be trusted |
| `learned` | The score that is learned from the seeds. The other modules make the plain one, on which it builds |
| `propagation` | One round |
| `terms` | A pair's score, as a sum of named terms |
| `relations`, `gathering`, `proposing` | What the terms are made of: matched relations, neighbours, and profiles |
| `competition` | One-to-one beliefs, with the option of no match |
| `explanation` | The terms of one pair, as a table |
| `structure`, `kernels` | The arrays that all of these read, and how their loops are compiled |
"""
