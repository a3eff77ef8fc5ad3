"""A Python caller's messages name keywords, and the command line's name flags."""

import ast
import re

import pytest

from lookonce import Detector, InputError, Pipeline
from lookonce_engines.core.text.keywords import with_keywords
from support.command import ROOT, lookonce_here

ONLY_FOR_COMMANDS = {"cli", "cluster", "learning", "reports", "teaching", "training", "evaluation", "datasets"}
ONLY_FOR_COMMANDS |= {"keywords.py", "offered_config.py"}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("written", "reworded"),
    [
        ("Try --device cpu.", 'Try device="cpu".'),
        ("--layout is for others. Try --layout rt-detr", '`layout` is for others. Try layout="rt-detr"'),
        ("give --cfg FILE, --overwrite or --no-look-closer.", "give `cfg`, overwrite=True or look_closer=False."),
        ("a--b, my --take.mp4, --cut/a and `pip --user` (--grid)",) * 2,
    ],
    ids=range(4),
)
def test_flags_become_keywords_and_paths_stay(written, reworded):
    assert with_keywords(written) == reworded


def test_no_text_that_python_can_reach_keeps_a_command():
    paths = [path for package in ("pipeline", "engines") for path in (ROOT / package).rglob("*.py")]
    texts = []
    for path in paths:
        if ONLY_FOR_COMMANDS.isdisjoint(path.relative_to(ROOT).parts) and "`lookonce " in (code := path.read_text()):
            nodes = list(ast.walk(ast.parse(code)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts += [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    assert any("`lookonce " in text for text in texts)
    assert [text for text in map(with_keywords, texts) if re.search(r"`lookonce \w", text)] == []


def test_errors_and_warnings_are_in_the_callers_terms(spotter, clip, caplog):
    with pytest.raises(InputError, match=r"`Detector\(model\)\.names` lists its classes"):
        Detector(**spotter, classes="zebra")
    with pytest.raises(InputError, match=r"can reach `web` on .*, so it needs a `web_token`"):
        Pipeline(clip, web="0.0.0.0:0")
    Pipeline(clip, **spotter, pre_roll=1).close()
    assert "`pre_roll` has no effect here: it is for `clips`." in caplog.text
    said = lookonce_here("run", clip, "--pre-roll", 1, **spotter, frames=1).stderr
    assert "--pre-roll has no effect here: it is for --clips." in said
