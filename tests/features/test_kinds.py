import numpy as np
import pandas as pd
import pytest

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.features import kinds, pool
from botorch_pareto_shell.features.encoding import Encoder


class Colour(Encoder):
    title, is_structure = "colour", True

    def __init__(self, column):
        super().__init__(column)
        self.blocks = [("number", 1)] * 3
        self.notes["Read as red, green and blue"] = [self.name]

    @staticmethod
    def recognises(column):
        return column.astype(str).str.fullmatch("#[0-9a-f]{6}").all()

    def encode(self, column):
        return np.array([list(bytes.fromhex(cell[1:])) for cell in column]) / 255


def test_a_kind_of_column_takes_one_class_and_one_line(monkeypatch):
    red = np.arange(0, 256, 5)
    table = pd.DataFrame({"dye": [f"#{r:02x}00ff" for r in red], "y": red / 255})
    table.loc[(red % 25 > 0) | (red > 200), "y"] = None
    with pytest.raises(ValueError, match=r"dye \(an identifier\)"):
        Campaign(table, {"y": "max"})
    table_of_kinds = {"colour": Colour, **kinds.KINDS}
    for module in (kinds, pool):
        monkeypatch.setattr(module, "KINDS", table_of_kinds)
    campaign = Campaign(table, {"y": "max"})
    assert campaign.pool.report == "Features: dye (as colour).\nRead as red, green and blue: dye."
    assert campaign.pool.encode(pd.DataFrame({"dye": ["#ff3300"]})).tolist() == [[1, 0.2, 0]]
    assert red[campaign.preview().index[0]] > 200
