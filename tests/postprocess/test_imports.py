"""The package's modules import one another without a cycle, even inside functions."""

import ast
from graphlib import CycleError, TopologicalSorter

import pytest

from harness import ROOT


def import_graph(package):
    """Maps each module of the package to the modules of the package that it imports."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in package.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{module} has a relative import, which this cannot follow"
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                imported |= {member if member in paths else node.module for member in members}
        graph[module] = imported & paths.keys()
    return graph


def test_the_imports_have_no_cycle():
    graph = import_graph(ROOT / "postprocess/quench")
    assert "quench.vtk_files" in graph["quench.frames"]  # an import inside a function
    TopologicalSorter(graph).prepare()


def test_a_cycle_inside_a_function_is_found(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/a.py").write_text("from toy.b import late")
    (tmp_path / "toy/b.py").write_text("def late():\n    from toy import a")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(tmp_path / "toy")).prepare()
