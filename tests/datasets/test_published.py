import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from botorch_pareto_shell.datasets import figure_of_merit, published, qm9, thermoelectrics


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Point matminer's entry for the thermoelectrics at a made-up file on a loopback server."""
    retrieval = pytest.importorskip("matminer.datasets.dataset_retrieval")
    served = tmp_path / "served"
    served.mkdir()
    raw = pd.DataFrame(
        {
            "composition": ["Bi2Te3", "Bi2Te3", "Ca0.9Y0.1MnO3", "PbTe", "a mixture"],
            "rho (ohm.cm)": [0.001, 0.002, 0.01, 0.003, 0.1],
            "S [muV/K]": [-200.0, 150.0, 80.0, 100.0, 10.0],
            "kappa [W/mK]": [1.2, 1.5, 2.0, None, 3.0],
            "T [K]": [300, 400, 700, 300, 300],
            "zT": [1.0, 0.3, 0.02, None, 0.0],
        }
    )
    raw.to_json(served / "ucsb.json.gz", orient="split")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    entry = retrieval._load_dataset_dict()["ucsb_thermoelectrics"]
    assert set(raw) <= set(entry["columns"])
    entry["url"] = f"http://127.0.0.1:{server.server_port}/ucsb.json.gz"
    entry["hash"] = hashlib.sha256((served / "ucsb.json.gz").read_bytes()).hexdigest()
    monkeypatch.setattr(retrieval, "_dataset_dict", {"ucsb_thermoelectrics": entry})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield served / "ucsb.json.gz"
    server.shutdown()
    server.server_close()


def test_thermoelectrics_are_fetched_cleaned_and_then_read_from_the_cache(publisher, tmp_path):
    table = thermoelectrics(tmp_path / "cache")
    assert table["formula"].tolist() == ["Bi2Te3", "Bi2Te3", "Ca0.9Y0.1MnO3"]
    assert table["seebeck_sq"].tolist() == [40_000, 22_500, 6_400]
    assert table["x_0_norm"].tolist() == [2, 2, 4]
    assert "zT" not in table
    assert figure_of_merit(table)[:2].tolist() == pytest.approx([1.0, 0.3])
    publisher.unlink()
    assert thermoelectrics(tmp_path / "cache").equals(table)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_corrupt_download_is_refused_and_not_cached(publisher, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    publisher.write_bytes(b"not the table")
    with pytest.raises(UserWarning, match="hash"):
        thermoelectrics(tmp_path / "cache")
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.fixture
def qm9pack(tmp_path, monkeypatch):
    """A five-molecule stand-in for the installed package, which also fails on import."""
    site = tmp_path / "site"
    (site / "qm9pack/data").mkdir(parents=True)
    (site / "qm9pack/__init__.py").write_text("raise ImportError")
    (site / "qm9pack-1.0.3.dist-info").mkdir()
    (site / "qm9pack-1.0.3.dist-info/METADATA").write_text("Name: qm9pack\nVersion: 1.0.3\n")
    header = "Index,SMILES,HOMO_au,LUMO_au\n"
    (site / "qm9pack/data/qm9_part1.csv").write_text(header + "1,C,-0.4,0.1\n2,CO,-0.2,0.0\n")
    (site / "qm9pack/data/qm9_part2.csv").write_text(
        header + "3,C=O,-0.3,-0.1\n4,CC,-0.3,0.05\n5,N,-0.5,0.2\n"
    )
    monkeypatch.syspath_prepend(site)


def test_qm9_keeps_the_asked_strata_and_describes_them(qm9pack, tmp_path):
    table = qm9(2, tmp_path)
    assert table["smiles"].tolist() == ["CO", "C=O", "CC"]
    assert table["x_MolWt"].tolist() == pytest.approx([32.04, 30.03, 30.07], abs=0.01)
    assert qm9(None, tmp_path).shape == (5, 3)


def test_qm9_names_the_extra_that_it_lacks(tmp_path, monkeypatch):
    def absent(name):
        raise published.PackageNotFoundError(name)

    monkeypatch.setattr(published, "distribution", absent)
    with pytest.raises(ModuleNotFoundError, match=r"\.\[qm9\]"):
        qm9(cache=tmp_path)
