import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from botorch_pareto_shell import Campaign
from tests.lab import OBJECTIVES, OUTCOMES, blanked, reactions

TRUTH = reactions()
LIBRARY, RESULTS = TRUTH.drop(columns=OUTCOMES), TRUTH.loc[:11, ["id", *OUTCOMES]]


def joined(library=LIBRARY, results=RESULTS, on="id"):
    return Campaign(library, OBJECTIVES, results=results, on=on)


def test_a_library_and_its_results_suggest_what_one_table_does():
    shuffled = RESULTS[::-1].reset_index(drop=True).rename(columns={"id": "ID"})
    expected = Campaign(blanked(TRUTH), OBJECTIVES).suggest(3).drop(columns=OUTCOMES)
    assert_frame_equal(joined(results=shuffled).suggest(3).drop(columns=OUTCOMES), expected)
    assert "yield" not in LIBRARY


def test_the_joining_column_is_no_feature_whatever_its_name():
    library = LIBRARY.assign(id=range(60)).rename(columns={"id": "spot"})
    results = RESULTS.assign(id=[float(i) for i in range(12)]).rename(columns={"id": "spot"})
    assert "spot" in joined(library, RESULTS, on=None).pool.features
    campaign = joined(library, results, "spot")
    assert (campaign.pool.left_out, campaign.counts["measured"]) == ({"spot": "an identifier"}, 12)


def test_an_accent_is_the_same_however_it_is_encoded():
    library, results = LIBRARY.replace("003", "\u00e9"), RESULTS.replace("003", "e\u0301")
    assert joined(library, results).evidence.rows.tolist() == list(range(12))


def test_a_repeated_result_is_named_and_kept_as_a_replicate():
    results = pd.concat([RESULTS, RESULTS[3:4].assign(cost=1.0)], ignore_index=True)
    with pytest.warns(UserWarning, match=r"replicates: '003' \(rows 3, 12\)"):
        assert joined(results=results).evidence.rows.tolist() == [*range(12), 3]


@pytest.mark.filterwarnings("error")
def test_a_result_may_follow_its_pending_line_and_an_empty_line_says_nothing():
    lines = [
        RESULTS[:2].assign(**dict.fromkeys(OUTCOMES, "pending")),
        RESULTS[1:],
        TRUTH[["id"]][50:],
    ]
    counts = joined(results=pd.concat(lines, ignore_index=True)).counts
    assert counts == {"measured": 11, "pending": 1, "failed": 0, "open": 48}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"results": RESULTS.replace("007", "7")}, r"'7' \(row 7; is it '007'\?\)"),
        ({"results": RESULTS.replace("002", "X")}, r"no 'id' for these results: 'X' \(row 2\)"),
        ({"results": RESULTS.replace("002", None)}, "row 2: expected an identifier"),
        ({"library": LIBRARY.replace("031", "030")}, r"repeat: '030' \(rows 30, 31\)"),
        ({"results": RESULTS.iloc[:, 1:]}, "In the results: There is no column"),
        ({"results": RESULTS.assign(cost="x")}, "In the results: Column 'cost', row 0"),
        ({"on": "idd"}, "no column 'idd'. Did you mean 'id'"),
    ],
)
def test_identifiers_that_do_not_match_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        joined(**options)


def test_results_without_an_outcome_column_are_told_that_each_is_needed():
    with pytest.raises(ValueError, match=r"'cost'.*Every outcome column is needed, with NaN"):
        joined().observe(RESULTS.drop(columns="cost"), on="id")
