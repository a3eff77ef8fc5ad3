"""Reads WordNet 3.0's nouns, and builds from them the tree that YOLO9000's paper describes."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.files import read_text
from lookonce_engines.models.class_matching import wordnet_id_in
from lookonce_engines.models.hierarchy.named import NamedTree

_DEBIAN_FOLDER = "/usr/share/wordnet"
_MAX_MB = 50
_DOG = "n02084071"  # in 3.0; an id is a place in the file, so other versions have other ids
_SHOWN_SENSES = 8

Lineage = tuple[str, ...]  # ids, from the root down


class Synset(NamedTuple):
    """Describes one meaning of a noun: its first name, the ids of its broader meanings, and its definition."""

    name: str
    hypernyms: list[str]
    gloss: str


class WordNet:
    """Looks nouns up in WordNet 3.0's files, in the given folder, else in $WNSEARCHDIR, else in Debian's."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder or Path(os.environ.get("WNSEARCHDIR", _DEBIAN_FOLDER))
        if not (self._folder / "data.noun").is_file():
            raise InputError(
                f"Labels with no hierarchy are looked up in WordNet 3.0, which is not in {self._folder}. Install it "
                "(`apt-get install wordnet-base`), give its dict folder as --wordnet, or add nested names in YAML."
            )
        self._lines = {f"n{line[:8]}": line for line in self._read("data.noun")}
        if _DOG not in self._lines or self.synset(_DOG).name != "dog":
            raise InputError(
                f"{self._folder} does not hold WordNet 3.0, and other versions number the nouns otherwise."
            )

    def synset(self, wnid: str) -> Synset:
        """Return the meaning of a noun that has this WordNet id, such as `n02084071`."""
        fields, _, gloss = self._lines[wnid].partition("|")
        hypernyms = [f"n{offset}" for offset in re.findall(r" @i? ([0-9]{8}) n", fields)]
        return Synset(fields.split()[4].replace("_", " "), hypernyms, gloss.partition(";")[0].strip())

    def find(self, label: str, origin: object) -> str:
        """Return the WordNet id of a label, which may be `n02084071`, `dog.n.01`, or a noun with only one meaning.

        `origin` names the label's file in errors.
        """
        if wnid := wordnet_id_in(label):
            if wnid not in self._lines:
                raise InputError(f"{origin}: {wnid} is no noun of WordNet 3.0.")
            return wnid
        word, _, sense = "_".join(label.lower().split()).partition(".n.")
        senses = self._senses.get(word)
        if not senses:
            raise InputError(f"{origin}: WordNet has no noun '{label}'.{did_you_mean(word, self._senses)}")
        if sense.isdecimal() and 0 < int(sense) <= len(senses):
            return senses[int(sense) - 1]
        if sense or len(senses) > 1:
            choices = (f"\n  {word}.n.{n:02}: {self.synset(each).gloss:.90}" for n, each in enumerate(senses, start=1))
            raise InputError(
                f"{origin}: '{label}' is ambiguous. In a list of the labels, write one of these in its place:"
                + "".join(list(choices)[:_SHOWN_SENSES])
            )
        return senses[0]

    def tree_of(self, labels: Sequence[str]) -> NamedTree:
        """Return the tree of classes that joins the `labels`, given as WordNet ids, through their broader meanings.

        A node that is not a label and has only one child is left out, since its softmax would always give 1.
        """
        parents = self._parents_above(labels)
        wanted = set(labels)
        children = Counter(parents.values())
        kept = wanted | {node for node in parents if children[node] > 1}
        top = next(node for node in parents if node in kept)
        if top not in wanted:
            kept.remove(top)  # every label lies below it

        def kept_parent(node: str) -> str | None:
            parent = parents[node]
            return parent if parent is None or parent in kept else kept_parent(parent)

        nodes = sorted(kept)
        return NamedTree.arranged({n: kept_parent(n) for n in nodes}, {n: self.synset(n).name for n in nodes})

    def _parents_above(self, labels: Sequence[str]) -> dict[str, str | None]:
        """Choose one path from each label to WordNet's root, and return the parent of every node on those paths.

        As in YOLO9000's paper, labels with only one path come first. Each other label takes the path that adds the
        fewest nodes.
        """
        parents: dict[str, str | None] = {}

        def new_node_count(path: Lineage) -> int:
            """Count the nodes that a path would add: those below its last node that is already in `parents`."""
            return next((n for n, node in enumerate(reversed(path)) if node in parents), len(path))

        for paths in sorted(map(self._lineages, sorted(set(labels))), key=lambda paths: len(paths) > 1):
            path = min(paths, key=new_node_count)
            for place in range(len(path) - new_node_count(path), len(path)):
                parents[path[place]] = path[place - 1] if place else None
        return parents

    def _lineages(self, wnid: str) -> list[Lineage]:
        """Return every path of ids from WordNet's root down to the meaning `wnid`."""
        above = [path for parent in self.synset(wnid).hypernyms for path in self._lineages(parent)]
        return [(*path, wnid) for path in above or [()]]

    @cached_property
    def _senses(self) -> dict[str, list[str]]:
        """Return the ids of each noun's meanings, the commonest first."""
        entries = map(str.split, self._read("index.noun"))
        return {fields[0]: [f"n{offset}" for offset in fields[-int(fields[2]) :]] for fields in entries}

    def _read(self, name: str) -> list[str]:
        """Return the lines of one of WordNet's files, without its licence, whose lines begin with spaces."""
        return [line for line in read_text(self._folder / name, _MAX_MB).splitlines() if line[:1].strip()]
