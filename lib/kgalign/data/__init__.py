"""Graphs, tasks and the benchmarks that they come from."""
