"""The learned score: what each kind of evidence is worth is learned from the seeds of the task at hand.

| Module | Job |
|---|---|
| `fitting` | Hides the seeds in turn, learns from them, and runs the finishing rounds |
| `score` | The score of pairs, and its terms |
| `features` | The named features of a pair |
| `edges`, `tokens` | The two families of features that need compiled loops |
| `sparse` | The arrays that those loops read |
| `network` | The learner, and each feature's part in a score |
"""
