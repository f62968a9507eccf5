"""Running methods on benchmarks, and keeping what came out.

| Module | Job |
|---|---|
| `running`, `scoring` | One run: train, score, record |
| `spec`, `record`, `store` | What identifies a run, what it leaves, and where that lies |
| `study` | The runs of one notebook |
| `batch`, `notebooks`, `workers`, `cluster` | `kgalign reproduce` |
| `verification`, `noise` | `kgalign verify` |
"""
