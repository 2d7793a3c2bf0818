import os
import stat

import pytest

from botorch_pareto_shell import write_table
from botorch_pareto_shell.files.replace import Draft, Stamp, replace_files
from tests.lab import reactions


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    return tmp_path / "t.csv"


def new(file):
    file.write(b"new")


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_the_draft_lies_beside_its_file(path):
    folders = []
    replace_files(Draft(path, lambda file: folders.append(os.path.dirname(file.name))))
    assert (folders, list(path.parent.iterdir())) == ([str(path.parent.resolve())], [path])


def test_links_and_permissions_are_kept(path):
    path.chmod(0o640)
    (link := path.with_name("link.csv")).symlink_to(path)
    replace_files(Draft(link, new))
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)


def test_the_group_is_kept(path):
    others = {1} if os.geteuid() == 0 else set(os.getgroups()) - {path.stat().st_gid}
    if not others:
        pytest.skip("the user has one group only")
    os.chown(path, -1, group := others.pop())
    replace_files(Draft(path, new))
    assert path.stat().st_gid == group


@pytest.mark.parametrize("name", ["t.csv", "not yet.csv"])
def test_an_edit_during_any_draft_stops_every_file(path, name):
    table = path.with_name(name)
    drafts = [
        Draft(path.with_name("next.csv"), new),
        Draft(table, lambda _: table.write_text("typed"), [Stamp.of(table)]),
    ]
    with pytest.raises(ValueError, match=f"{name} has changed .* nothing was written"):
        replace_files(*drafts)
    assert contents(path.parent) == {"t.csv": "old", name: "typed"}


@pytest.mark.parametrize(("lock", "program"), [("~$t.csv", "Excel"), (".~lock.t.csv#", "Libre")])
def test_a_file_that_is_opened_meanwhile_is_not_replaced(path, lock, program):
    with pytest.raises(ValueError, match=f"t.csv: it is open in {program}"):
        replace_files(Draft(path, lambda _: path.with_name(lock).touch()))
    assert contents(path.parent) == {"t.csv": "old", lock: ""}


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_without_room_the_file_is_named_and_intact(tmp_path, name):
    resource = pytest.importorskip("resource")
    (path := tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot write .*{name}: .* The file is intact"):
            write_table(reactions(2000), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {name: "old"}
