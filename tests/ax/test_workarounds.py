"""What importing the package changes in Ax, and for experiments that do not use it."""

import json
import subprocess
import sys

IMPORT = """
import json, logging
from ax.api.client import Client
from ax.api.configs import RangeParameterConfig
from ax.storage.json_store.registry import CORE_DECODER_REGISTRY, CORE_ENCODER_REGISTRY
from ax.storage.sqa_store import db

stock = Client()
stock.configure_experiment([RangeParameterConfig("x", (0.0, 1.0), "float")])
stock.configure_optimization("y")
stock.complete_trial(stock.attach_trial({"x": 0.5}), {"y": 1 / 3})
before, snapshot = CORE_ENCODER_REGISTRY | CORE_DECODER_REGISTRY, stock._to_json_snapshot()
filters = {name: [*logging.getLogger(name).filters] for name in [*logging.root.manager.loggerDict]}

import botorch_pareto_shell.ax

after = CORE_ENCODER_REGISTRY | CORE_DECODER_REGISTRY
print(json.dumps({
    "added": sorted(getattr(key, "__name__", key) for key in after if key not in before),
    "replaced": sorted(key.__name__ for key in before if after[key] is not before[key]),
    "same snapshot": stock._to_json_snapshot() == snapshot,
    "filtered": [name for name in filters if filters[name] != logging.getLogger(name).filters],
    "connected": db.SESSION_FACTORY is not None,
}))
"""


def test_importing_registers_our_classes_and_leaves_other_experiments_as_they_were():
    done = subprocess.run([sys.executable, "-c", IMPORT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "added": ["ParetoShellNode", "PoolStrategy", "ShellNode", "SpaceStrategy"],
        "replaced": ["Experiment", "MultiTypeExperiment"],
        "same snapshot": True,
        "filtered": [],
        "connected": False,
    }
