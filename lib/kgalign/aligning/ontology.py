"""What RDF, OWL, SKOS and OBO say about a graph's nodes: their kinds, and which are mere machinery."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from kgalign.data.graph import Ids
from kgalign.io.graphs import UserGraph, bare_name, local_name

CLASS, OBJECT_PROPERTY, DATA_PROPERTY, INDIVIDUAL = (1 << bit for bit in range(4))
PROPERTY = OBJECT_PROPERTY | DATA_PROPERTY
ANY_KIND = CLASS | PROPERTY | INDIVIDUAL
STANDARD = (
    r"https?://(?:www\.w3\.org/(?:1999/02/22-rdf-syntax-ns|2000/01/rdf-schema|2002/07/owl|2001/XMLSchema"
    r"|2004/02/skos/core|2008/05/skos-xl)|www\.geneontology\.org/formats/oboInOwl)#|(?:rdfs?|owl|xsd|skos):"
)
"""How the terms of the languages themselves start."""
KINDS = {
    "Class": CLASS,
    "Concept": CLASS | INDIVIDUAL,
    "NamedIndividual": INDIVIDUAL,
    "Thing": INDIVIDUAL,
    "DatatypeProperty": DATA_PROPERTY,
    **dict.fromkeys(("ObjectProperty", "TransitiveProperty", "SymmetricProperty"), OBJECT_PROPERTY),
}
MACHINERY = {"Ontology", "AnnotationProperty", "Axiom", "Restriction", "Label", "Synonym", "Definition", "DbXref"}
MACHINERY |= {"AllDifferent", "AllDisjointClasses", "Subset", "SynonymType", "List", "Datatype"}
ANNOTATING = r".*synonym|.*definition|.*xref|(pref|alt|hidden)label"
TEXT_OF_NODE = {"label", "literalform", "value"}


class Ontology:
    """One graph's statements, read by the rules of those languages. A graph that uses none is left as it is."""

    def __init__(self, user: UserGraph) -> None:
        self.user = user
        self.graph = user.graph
        self.is_standard = user.identifiers.str.match(STANDARD).to_numpy()
        types = user.types
        is_declaration = types["text"].astype(str).str.match(STANDARD)
        self._declared = types[is_declaration].assign(text=lambda rows: rows["text"].map(local_name))
        self._typed = types.loc[~is_declaration, "entity"].to_numpy(dtype=np.int64)
        self.kinds = self._kinds()
        """For each entity, the kinds that it may be, as bits."""
        self._annotations = self._annotation_triples()
        self._nestings = self._nesting_triples()
        self.is_machinery = self._machinery()
        """For each entity, whether it is a term of the language or a node that only annotates or restricts."""

    @property
    def is_schema(self) -> bool:
        """Whether most of what the graph names are classes and properties."""
        is_own = ~self.is_machinery & ~self.user.blank
        return bool(is_own.any() and np.mean(self.kinds[is_own] & INDIVIDUAL == 0) > 0.4)

    @property
    def iri(self) -> str:
        """That of its `owl:Ontology`, or else the commonest namespace of its own entities, or else nothing."""
        declared = [name for name in self.graph.names[self._having("Ontology")] if "://" in name]
        own = self.graph.names[np.flatnonzero(~self.is_machinery)[:1000]]
        namespaces = Counter(match[0] for name in own if (match := re.match(r"\w+://.*[/#]", name)))
        return min(declared) if declared else max(sorted(namespaces), key=namespaces.__getitem__, default="")

    def triples(self) -> Ids:
        """The triples between the graph's own entities. `C ⊑ ∃p.D` becomes (C, someValuesFrom, D)."""
        triples = np.concatenate([self.graph.triples, self._restrictions()])
        is_own = ~self.is_machinery[triples[:, [0, 2]]].any(axis=1)
        return triples[is_own & ~self._is_term(triples, "disjointwith")]

    def values(self) -> pd.DataFrame:
        """Rows of entity, attribute and text. What an annotation or a nested blank node holds belongs to its owner."""
        values = self.user.values
        own = values[~self.is_machinery[values["entity"]]] if self.is_machinery.any() else values
        if not len(self._annotations) and not len(self._nestings):
            return own
        parts = pd.DataFrame(
            {"owner": self._nestings[:, 0], "part": self._nestings[:, 1], "entity": self._nestings[:, 2]}
        )
        nested = parts.merge(values)
        paths = self.graph.relations[nested["part"]] + "/" + nested["attribute"].map(local_name).to_numpy(dtype=object)
        own = pd.concat([own, nested.assign(entity=nested["owner"], attribute=paths)[own.columns].astype(own.dtypes)])
        owners, relations, nodes = self._annotations.T
        annotations = pd.DataFrame({"owner": owners, "relation": self.graph.relations[relations], "entity": nodes})
        moved = annotations.merge(self._node_texts()[["entity", "text"]])[["owner", "relation", "text"]]
        return pd.concat([own, moved.set_axis(own.columns, axis=1).astype(own.dtypes)], ignore_index=True)

    def _having(self, *types: str) -> Ids:
        return self._declared.loc[self._declared["text"].isin(types), "entity"].to_numpy(dtype=np.int64)

    def _is_term(self, triples: Ids, pattern: str) -> np.ndarray:
        """Which triples have a relation of the languages whose `bare_name` matches."""
        names = self.graph.relations
        wanted = [bool(re.match(STANDARD, name) and re.fullmatch(pattern, bare_name(name))) for name in names]
        return np.array(wanted, dtype=bool)[triples[:, 1]]

    def _with(self, pattern: str) -> Ids:
        return self.graph.triples[self._is_term(self.graph.triples, pattern)]

    def _kinds(self) -> Ids:
        kinds = np.zeros(self.graph.size, dtype=np.int64)
        for name, kind in KINDS.items():
            kinds[self._having(name)] |= kind
        kinds[self._with("subclassof")[:, [0, 2]]] |= CLASS
        for entities, kind in (self._having("Property", "FunctionalProperty"), PROPERTY), (self._typed, INDIVIDUAL):
            kinds[entities[kinds[entities] == 0]] = kind
        return np.where(kinds > 0, kinds, ANY_KIND)

    def _node_texts(self) -> pd.DataFrame:
        literals = self.user.literals
        wanted = [name for name in self.user.attributes if bare_name(name) in TEXT_OF_NODE]
        return literals[literals["attribute"].isin(wanted)]

    def _annotation_triples(self) -> Ids:
        """Those that lead, by an annotating relation, to a node that is no class and has no edge but its type."""
        triples = self.graph.triples
        declared = set(self.graph.names[self._having("AnnotationProperty")])
        annotates = [name in declared or re.fullmatch(ANNOTATING, bare_name(name)) for name in self.graph.relations]
        is_annotation = np.array([bool(found) for found in annotates], dtype=bool)[triples[:, 1]]
        if self.user.shape != "marked" or not is_annotation.any():
            return triples[:0]
        is_end = np.isin(self.kinds, [INDIVIDUAL, ANY_KIND])
        is_end[triples[~is_annotation & ~self._is_term(triples, "type")][:, [0, 2]]] = False
        is_end[self._having("Label")] = True
        return triples[is_annotation & is_end[triples[:, 2]]]

    def _nesting_triples(self) -> Ids:
        """Those that lead to a blank node which only holds values, as `:at [ :street "…" ]` does."""
        triples = self.graph.triples
        edges = triples[~self._is_term(triples, "type")]
        is_part = self.user.blank & (np.bincount(edges[:, [0, 2]].ravel(), minlength=self.graph.size) == 1)
        is_part[self._annotations[:, 2]] = False
        is_part[self._having(*MACHINERY)] = False
        return edges[is_part[edges[:, 2]]]

    def _machinery(self) -> np.ndarray:
        found = self.is_standard.copy()
        found[self._having(*MACHINERY)] = True
        found[self._annotations[:, 2]] = True
        found[self._nestings[:, 2]] = True
        found[self._with("onproperty|first")[:, 0]] = True
        return found | (self.user.blank & (self.kinds == CLASS))

    def _restrictions(self) -> Ids:
        parents = pd.DataFrame(self._with("subclassof|equivalentclass")[:, [0, 2]], columns=["child", "node"])
        fillers = pd.DataFrame(self._with("(some|all)valuesfrom|onclass"), columns=["node", "relation", "filler"])
        return parents.merge(fillers)[["child", "relation", "filler"]].to_numpy(dtype=np.int64)
