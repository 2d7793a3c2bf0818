"""The tutorials run, shortened as BoTorch's are by ``SMOKE_TEST``, and draw their figures."""

import json
import tempfile
from pathlib import Path

import plotly.graph_objects as go
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "tutorials").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_tutorial_runs_and_draws_the_figures_that_it_was_saved_with(path, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setenv("SMOKE_TEST", "1")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(go.Figure, "show", lambda figure: shown.append(figure))
    # BoTorch would spend 20 seconds building a faster kernel for the same numbers.
    monkeypatch.setattr("botorch.acquisition.multi_objective.logei._load_attempted", True)
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    namespace = {"__name__": "tutorial"}
    for cell in cells:
        exec(compile("".join(cell["source"]), path.name, "exec"), namespace)
    outputs = [output.get("data", {}) for cell in cells for output in cell["outputs"]]
    assert len(shown) == sum("image/png" in output for output in outputs) > 0
    assert all(figure.data for figure in shown)
