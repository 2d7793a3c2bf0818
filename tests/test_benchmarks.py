"""The benchmarks' command line and harness. The parts themselves take too long for a test."""

import re
import shlex
from pathlib import Path

import pytest

from benchmarks.__main__ import PARTS, parser
from benchmarks.harness import with_error
from benchmarks.problems import paper_case
from benchmarks.replay import Replay
from benchmarks.same import difference
from benchmarks.speed import CASES

DOCS = Path(__file__).parents[1] / "docs"


def test_the_commands_in_the_docs_are_understood():
    text = "\n".join(page.read_text() for page in DOCS.rglob("*.md"))
    commands = re.findall(r"python -m benchmarks ([a-z][^`\n]*)", text)
    assert commands
    for words in commands:
        options = parser().parse_args(shlex.split(words))
        if words.startswith("speed"):
            assert set(options.cases) <= {case.__name__ for case in CASES}


def test_the_docs_list_every_part():
    page = (DOCS / "evidence" / "benchmarks.md").read_text()
    assert [part.__name__ for part in PARTS if f"`{part.__name__}`" not in page] == []


def test_a_replay_reveals_its_picks_alone_and_pending_ones_a_step_later():
    replay = Replay(paper_case("bat"), [0, 1], method="random")
    waiting = replay.step(3, pending=True)
    assert set(replay.campaign.pending.index) == set(waiting)
    assert set(replay.campaign.measured.index) == {0, 1}
    replay.run(5, batch=2)
    assert (len(replay.picks), len(replay.seconds)) == (8, 4)
    assert set(replay.campaign.measured.index) == {0, 1, *replay.picks}


def test_the_error_is_that_of_the_mean():
    assert with_error([1, 3, 5, 7], 2) == "4.00 ± 1.29"


PLAYED = {"picks": [[[1], [2], [3, 4, 5], [6, 7]]]}
REORDERED = {"picks": [[[1], [2], [3, 5, 4], [6, 7]]]}
REFUSED, BROKEN = {"error": "InexactPosteriorError: no"}, {"error": "KeyError: 0"}


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (PLAYED, PLAYED, None),
        (REFUSED, REFUSED, None),
        (REORDERED, PLAYED, "seed 0, a batch: [3, 5, 4] in place of [3, 4, 5]"),
        (PLAYED, REFUSED, "the other raised InexactPosteriorError: no"),
        (BROKEN, BROKEN, "this checkout raised KeyError: 0"),
    ],
)
def test_same_names_the_first_difference(ours, theirs, expected):
    assert difference(ours, theirs) == expected


def test_the_help_names_every_part():
    text = parser().format_help()
    assert [part.__name__ for part in PARTS if part.__name__ not in text] == []
