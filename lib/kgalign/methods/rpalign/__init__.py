"""RpAlign (Huang, Li, Peng et al., KBS 2022): alignment as the prediction of an anchor relation."""
