"""Ray still uses the private names that `ray_internals` replaces, in ways that a replacement reaches.

These read Ray's source and start nothing, so they are safe with a Ray that would get round the replacements.
test_nodes.py shows the effects on a running node.
"""

import ast
import importlib.util
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick


def source_of(path):
    return (Path(importlib.util.find_spec("ray").origin).parent / path).read_text()


@pytest.mark.parametrize(
    ("path", "module", "name"),
    [
        ("_private/node.py", "services", "start_api_server"),
        ("_private/node.py", "utils", "set_sigterm_handler"),
        ("_private/worker.py", "utils", "set_sigterm_handler"),
        ("scripts/scripts.py", "services", "get_node_ip_address"),
        ("scripts/scripts.py", "ray_constants", "ENABLE_RAY_CLUSTER"),
    ],
)
def test_a_replaced_name_is_looked_up_in_its_module_at_each_use(path, module, name):
    nodes = list(ast.walk(ast.parse(source_of(path))))
    uses = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute) and node.attr == name]
    assert any(use.endswith(f"{module}.{name}") for use in uses)
    assert name not in {node.name for node in nodes if isinstance(node, ast.alias)}, "it is also imported by itself"
    assert re.search(rf"(?m)^(def )?{name}\b", source_of(f"_private/{module}.py"))


def test_rays_endless_loop_looks_for_dead_processes():
    loops = [node for node in ast.walk(ast.parse(source_of("scripts/scripts.py"))) if isinstance(node, ast.While)]
    assert any("node.dead_processes()" in ast.unparse(loop) for loop in loops)


def test_only_the_replaced_function_starts_the_dashboards_process():
    source = source_of("_private/services.py")
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    assert [node.name for node in functions if "dashboard.py" in ast.unparse(node)] == ["start_api_server"]
