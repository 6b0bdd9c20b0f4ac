"""Each layer imports only those below it, and the outer ones only public modules."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "sessiontree"
CORE = [
    {"errors"},
    {"model", "tables"},
    {"formats"},
    {"entry"},
    {"context", "redacting", "searchable", "retry"},
    {"storage"},
    {"runners"},
    {"modes", "erasure"},
    {"session", "repository"},
    {"results", "transfer", "__init__"},
]
OUTER = {"adapters", "importers", "exporters", "explorer", "cli", "__main__"}
PUBLIC = {"", "context", "errors", "results", "transfer"}


def imports(file):
    """The package's modules that a file imports, without the package's name."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("sessiontree."):
            yield node.module.removeprefix("sessiontree.")
        elif isinstance(node, ast.ImportFrom) and node.module == "sessiontree":
            for name in (alias.name for alias in node.names):
                yield name if name in OUTER.union(*CORE) else ""


@pytest.mark.parametrize("part", sorted(OUTER.union(*CORE)))
def test_imports_go_one_way(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    used = {module for file in files for module in imports(file)}
    if part in OUTER:
        wrong = {m for m in used - PUBLIC if m.split(".")[0] not in {"formats", *OUTER}}
    else:
        level = next(index for index, layer in enumerate(CORE) if part in layer)
        wrong = {m for m in used if m.split(".")[0] not in set().union(*CORE[: level + 1])}
    assert files
    assert wrong == set()


def test_every_module_has_a_layer():
    parts = {
        file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")
    }
    assert parts == OUTER.union(*CORE)
