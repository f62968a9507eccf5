"""Users' own graphs: their files in, scored links out."""
