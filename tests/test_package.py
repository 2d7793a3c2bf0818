"""What importing and installing the package gives."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def loaded_by(statement):
    return set(python("-c", f"{statement}; import sys; print(*sys.modules)").split())


def test_the_public_names_load_no_ax_plotting_or_rdkit():
    loaded = loaded_by("from botorch_pareto_shell import *")
    assert "botorch" in loaded
    assert not loaded & {"ax", "plotly", "matplotlib", "rdkit"}


def test_the_command_line_starts_without_the_engine():
    assert not loaded_by("import botorch_pareto_shell.cli") & {"torch", "pandas"}


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "botorch_pareto_shell", source / "botorch_pareto_shell")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    python("-m", "pip", "install", *offline, "--target", site, source)
    place = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert str(site) in python("-c", "import botorch_pareto_shell as p; print(p.__file__)", **place)
    output = python(site / "bin" / "pareto-shell", "demo", "--steps", "10", **place)
    found = {row[0]: int(row[1]) for row in map(str.split, output.splitlines()) if len(row) == 4}
    assert min(found["pnd"], found["ehvi"]) > found["random"]
