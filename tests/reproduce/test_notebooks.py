import ast
import re

import nbformat
import pytest

from morphlab.data.registry import shipped
from morphlab.reproduce import notebooks

DEFAULT = notebooks.select([])


def test_each_figure_of_both_papers_is_in_the_default_set():
    figures = {f"metamorphs-fig{n}" for n in range(1, 9)} | {f"avm-fig{n}" for n in range(1, 6)}
    names = {notebook.name for notebook in DEFAULT}
    assert figures <= names
    assert all(name.startswith("validation-") for name in names - figures)


@pytest.mark.parametrize("name", notebooks.available())
def test_a_notebook_has_no_output_and_one_parameters_cell(name):
    path = notebooks.available()[name]
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    tagged = sum("parameters" in cell.metadata.get("tags", []) for cell in code)
    assert tagged == 1 or (name == "tour" and not tagged)  # the tour is clicked through, not run headlessly
    assert notebook.metadata.kernelspec.name == "python3"  # plain papermill needs it
    assert notebooks.Notebook.open(path).title != name


@pytest.mark.parametrize("notebook", DEFAULT, ids=lambda notebook: notebook.name)
def test_verdicts_are_computed_and_parameters_are_used(notebook):
    cells = nbformat.read(notebook.path, 4).cells
    nodes = list(ast.walk(ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))))
    claims = [
        node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "report.claim"
    ]
    assert claims
    assert not any(isinstance(argument, ast.Constant) for call in claims for argument in call.args[1:])
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    assert set(notebook.defaults) <= read
    assert (notebook.defaults["data"], notebook.defaults["out"]) == ("builtin", None)


def test_the_map_of_claims_covers_every_notebook_and_its_links_lead_somewhere():
    reports = shipped("reports")
    links = set(re.findall(r"(?<!\\)\]\(([^)]+)\)", (reports / "README.md").read_text(encoding="utf-8")))
    assert {
        f"../notebooks/{notebook.path.parent.name}/{notebook.name}.ipynb" for notebook in DEFAULT
    } <= links
    assert not [link for link in links if not (reports / link).exists()]
