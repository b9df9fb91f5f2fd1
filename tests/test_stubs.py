"""The extension's stub against the signatures that pybind11 reports."""

import ast
import pathlib
import re

from rbfcs import _native

STUB = ast.parse((pathlib.Path(__file__).parents[1] / "csrc/bindings/passes.pyi").read_text())
KINDS = "View|Context|Selection|Chunk|Model|Projection|Pairs|AliasPlan|bool|[Ff]loat|[Ii]nt"


def kind_of(annotation):
    found = None if "Callable" in annotation else re.search(rf"({KINDS})\b", annotation)
    return found and found[1].lower()


def test_the_stub_has_every_name_and_signature():
    native = _native.load(_native.instruction_set())
    nodes = {
        node.target.id if isinstance(node, ast.AnnAssign) else node.name: node
        for node in STUB.body
        if isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    }
    assert set(nodes) == {name for name in dir(native) if not name.startswith("_")}
    for name, node in nodes.items():
        function = getattr(native, name)
        if isinstance(node, ast.ClassDef) and node.body[0].name == "__init__":
            node, function = node.body[0], function.__init__
        if isinstance(node, ast.FunctionDef):
            stated = [
                ast.unparse(arg.annotation) for arg in node.args.posonlyargs if arg.annotation
            ]
            real = re.findall(r"arg\d+: ([^,)]+)", function.__doc__)
            assert list(map(kind_of, stated)) == list(map(kind_of, real)), name
