"""The learned score: what each kind of evidence is worth is learned from the seeds of the task at hand.

| Module | Job |
|---|---|
| `fitting` | Trains the learner, and runs the finishing rounds |
| `trials` | The short plain runs that give it examples |
| `shortlist` | The pairs that are worth describing |
| `score` | The score of pairs, and its terms |
| `features` | The named features of a pair |
| `edges`, `tokens` | The two families of features that need compiled loops |
| `sparse` | The arrays that those loops read |
| `network` | The learner, and each feature's part in a score |
"""
