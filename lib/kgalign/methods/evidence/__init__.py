"""Evidence propagation: two entities match as far as their neighbours match through matching relations."""
