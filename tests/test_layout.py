"""The package has the shape that docs/design.md gives it."""

import ast
import re
from graphlib import TopologicalSorter

from tests.conftest import ROOT

PACKAGE = ROOT / "hmmseg"


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def collect_imports():
    """What each module imports, eagerly or lazily."""
    trees = {get_module_name(p): ast.parse(p.read_text("utf-8")) for p in PACKAGE.rglob("*.py")}

    def list_imported(node):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "relative imports would escape this test"
            inner = [f"{node.module}.{alias.name}" for alias in node.names]
            return [name if name in trees else node.module for name in inner]
        return []

    return {
        module: {name for node in ast.walk(tree) for name in list_imported(node) if name in trees}
        for module, tree in trees.items()
    }


def test_there_is_no_import_cycle():
    TopologicalSorter(collect_imports()).prepare()


def read_table_rows():
    """The row of each name in the table of docs/design.md."""
    table = (ROOT / "docs/design.md").read_text("utf-8").partition("| in `hmmseg/` |")[2]
    cells = [row.split("|")[1] for row in table.partition("\n\n")[0].splitlines()[2:]]
    return {name: row for row, cell in enumerate(cells) for name in re.findall("`(.+?)`", cell)}


def test_the_table_names_the_tree():
    files = {path.stem for path in PACKAGE.glob("[a-z]*.py")}
    directories = {f"{path.name}/" for path in PACKAGE.glob("[a-z]*") if path.is_dir()}
    assert read_table_rows().keys() == files | directories


def test_imports_point_upward_in_the_table():
    rows = {f"hmmseg.{name.rstrip('/')}": row for name, row in read_table_rows().items()}

    def get_row(module):
        return rows.get(".".join(module.split(".")[:2]))

    downward = {
        (module, name)
        for module, names in collect_imports().items()
        for name in names
        if None not in (get_row(module), get_row(name)) and get_row(name) > get_row(module)
    }
    assert not downward


def test_no_import_is_inside_a_function():
    nested = [
        f"{path.name}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert not nested
