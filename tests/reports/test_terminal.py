import io

from unjoin.reports.terminal import Screen


def test_a_table_wraps_a_list_before_it_breaks_a_name():
    out, name = io.StringIO(), "n" * 45
    Screen(out).table(("table", "columns"), [(name, ", ".join(["a_column"] * 12))])
    assert name in out.getvalue()
    assert max(map(len, out.getvalue().splitlines())) <= 80
