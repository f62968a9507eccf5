"""Tables, figures and claims, and the report that gathers them."""
