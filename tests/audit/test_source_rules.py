"""The rules about how a data file was read."""

from tests.sources.support import CASES


def test_the_audit_notices_blanks_that_mean_as_above(cli):
    outcome = cli("audit", CASES / "grades_filldown.csv")
    assert outcome.status == 1 and "--fill-down StudentID,StudentName,CampusAddress,Major" in " ".join(
        outcome.out.split()
    )
    assert "blank-as-above" in outcome.out
    assert "blank-as-above" not in cli("audit", CASES / "grades_filldown.csv", "--fill-down", "*").out
