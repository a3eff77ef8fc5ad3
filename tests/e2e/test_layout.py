"""Rules of the code's layout that neither ruff nor import-linter can check."""

from collections import Counter

import pytest

from support.command import ROOT

pytestmark = pytest.mark.quick


def test_no_two_public_classes_share_a_name():
    paths = [path for package in ("pipeline", "engines") for path in (ROOT / package).rglob("*.py")]
    lines = [line for path in paths for line in path.read_text().splitlines() if line.startswith("class ")]
    names = Counter(line.split()[1].partition("(")[0].rstrip(":") for line in lines)
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


def test_tests_import_no_other_test_and_no_benchmark():
    forbidden = {path.stem for path in (*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("benchmarks/*.py"))}
    forbidden |= {"tests", "benchmarks"}
    imported = set()
    for path in (ROOT / "tests").rglob("*.py"):
        for line in map(str.strip, path.read_text().splitlines()):
            if line.startswith(("import ", "from ")):
                imported.add(line.split()[1].partition(".")[0])
    assert "support" in imported
    assert not imported & forbidden
