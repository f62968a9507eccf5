"""The baselines that score a triple by ‖h + r − t‖², as OpenEA (Sun et al., VLDB 2020) rebuilt them."""
