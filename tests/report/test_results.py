"""The tables of docs/results.md are those of their data files."""

import re

from results import DOCS, renewed


def test_no_table_is_stale_and_no_file_is_unused():
    page = (DOCS / "results.md").read_text("utf-8")
    assert renewed(page) == page != renewed(page.replace(" ± ", " +- "))
    assert set(re.findall(r"<!-- results/(\S+) -->", page)) == {path.name for path in (DOCS / "results").iterdir()}
