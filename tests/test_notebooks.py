"""Every notebook runs from top to bottom, at the small scale that its own metadata gives."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
MACHINE_PATH = re.compile(r"/(home|Users|root|work|tmp)/|site-packages")


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def check_outputs(cells):
    """No error or path of this machine, and no widget or progress bar, which would be dead once saved."""
    assert cells[-1].outputs
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        data = output.get("data", {})
        assert not any("widget" in media_type for media_type in data)
        text = "".join([output.get("text", ""), data.get("text/plain", ""), data.get("text/html", "")])
        assert "%|" not in text
        assert not MACHINE_PATH.search(re.sub(r"base64,[^\"]*", "", text))


def assigned(source):
    names = {}
    exec(source, {}, names)
    return names.keys()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_with_the_outputs_of_one_clean_run(path):
    cells = code_cells(nbformat.read(path, 4))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    check_outputs(cells)
    assert not [output.text for cell in cells for output in cell.outputs if output.get("name") == "stderr"]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    parameters = code_cells(notebook)[0]
    assert "parameters" in parameters.metadata.get("tags", ())
    small = notebook.metadata["ctxlab"]["test_parameters"]
    assert assigned(small) == assigned(parameters.source)
    parameters.source = small
    NotebookClient(notebook, timeout=300, kernel_name="python3", resources={"metadata": {"path": tmp_path}}).execute()
    check_outputs(code_cells(notebook))
