import re

import pytest

from fastml._support.catalog import CATALOG
from tests.processes import ROOT


def test_the_compatibility_table_is_the_catalog():
    rows = [f"| `{e.module}.{e.name}` | {e.level} | {e.fallbacks} |" for e in CATALOG.values()]
    table = "|---|---|---|\n" + "\n".join(rows) + "\n\n"
    assert table in (ROOT / "docs" / "compatibility.md").read_text(), table


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
