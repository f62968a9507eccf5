"""Run, record and reuse; the runs of a notebook; batch execution."""
