"""IMEA (Xin et al., WSDM 2022), as its authors released it: masked entities on walks, and a reasoning step."""
