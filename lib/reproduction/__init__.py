"""What only this repository's notebooks need: case studies, views of one paper's tables, and benchmarks."""
