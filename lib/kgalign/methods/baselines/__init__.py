"""The methods that the two papers compare with, and the two strongest later ones. docs/baselines.md lists them.

`translation` holds what MTransE, IPTransE, JAPE, SEA and BootEA share. `jape` is the shortest whole example.
"""
