"""Hashes the code that makes cache files, in such a way that comments, docstrings and layout make no difference."""

import ast
import hashlib
from collections.abc import Iterable
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# No other part of the package imports these, so they cannot change an entry. A test makes sure of that.
_ONLY_USE_ENTRIES = {"datasets", "evaluation", "teaching", "training"}


def read_sources() -> list[bytes]:
    """Return the source text of every module of this package that can affect the content of a cache file."""
    paths = sorted(_PACKAGE.rglob("*.py"))
    return [path.read_bytes() for path in paths if path.relative_to(_PACKAGE).parts[0] not in _ONLY_USE_ENTRIES]


def digest_of_meaning(sources: Iterable[bytes]) -> str:
    """Return a digest of the modules' syntax trees, without their docstrings."""
    trees = [ast.dump(_without_docstrings(ast.parse(source)), annotate_fields=False) for source in sources]
    return hashlib.sha256("\n".join(trees).encode()).hexdigest()


def _without_docstrings(node: ast.AST) -> ast.AST:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        has_docstring = ast.get_docstring(node, clean=False) is not None
        node.body = node.body[1:] if has_docstring else node.body
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):  # an expression holds no definition
            _without_docstrings(child)
    return node
