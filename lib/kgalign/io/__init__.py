"""Users' files: reading graphs and links in every format, and writing links.

`inputs` turns a path into bytes and a format. `rdf` and `tables` parse those, and `shapes` tells triples from
records. `graphs` and `links` give what the aligner takes, and `export` writes what it gives. A new format is a line in
`inputs.FORMATS` and a parser, or a line in `export.LINKS` and a writer.
"""
