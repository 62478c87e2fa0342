"""What the site's build cannot see. The build itself runs the examples, and checks the includes."""

import csv
import pkgutil
import re

import matplotlib.pyplot as plt
import pytest

import fastml
from tests.compatibility_table import PAGE, with_current_table
from tests.processes import ROOT

PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in PATHS}
LESSONS = sorted({path.stem for path in ROOT.glob("docs/algorithms/*.md")} - {"index", "machine"})
HEADINGS = [
    "The idea",
    "In plain NumPy",
    "The kernel",
    "From one to the other",
    "Cost and limits",
    "Exercises",
]
LADDERS = ROOT / "asv_bench" / "ladders"
FENCE = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def test_the_compatibility_table_is_the_catalog():
    page = PAGE.read_text()
    assert with_current_table(page) == page, "Run `python -m tests.compatibility_table`."


def test_every_public_module_has_a_reference_page():
    modules = {
        f"fastml.{m.name}" for m in pkgutil.iter_modules(fastml.__path__) if m.name[0] != "_"
    }
    pages = {path.stem: path.read_text() for path in ROOT.glob("docs/api/*.rst")}
    assert pages.keys() == {"fastml", *modules}
    assert all(f".. automodule:: {module}\n" in page for module, page in pages.items())


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_on_github(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCE.sub("", PAGES[page])
    ):
        text = ((ROOT / page).parent / target).read_text("utf-8") if target else PAGES[page]
        titles = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles)]


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_has_the_common_shape(name):
    page = PAGES[f"docs/algorithms/{name}.md"]
    parts = re.split(r"^## (.*)\n", page, flags=re.MULTILINE)
    assert parts[1::2] == HEADINGS
    sections = dict(zip(HEADINGS, parts[2::2], strict=True))
    assert "plt.show()" in page
    assert "{literalinclude} ../../tests/reference/" in sections["In plain NumPy"]
    assert "{literalinclude} ../../fastml/_kernels/" in sections["The kernel"]
    assert f"recorded/ladders/{name}.csv" in sections["From one to the other"]


@pytest.mark.parametrize("name", [path.stem for path in sorted(LADDERS.glob("[!_]*.py"))])
def test_a_ladder_is_recorded_and_shown(name):
    with open(LADDERS.parent / "recorded" / "ladders" / f"{name}.csv", encoding="utf-8") as table:
        assert len(list(csv.DictReader(table))) >= 2
    assert any(f"recorded/ladders/{name}.csv" in page for page in PAGES.values())


def test_every_recorded_table_has_its_ladder():
    recorded = {path.stem for path in LADDERS.parent.glob("recorded/ladders/*.csv")}
    assert recorded <= {path.stem for path in LADDERS.glob("*.py")}


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    """A quicker way than the build to try one page: `pytest tests/test_docs.py -k kmeans`."""
    if page != "README.md" and not request.config.option.keyword:
        pytest.skip("the site's build runs it, and so does -k")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    request.addfinalizer(lambda: plt.close("all"))
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), {})


def test_the_edit_that_a_reader_is_told_to_make_applies():
    path, old = re.search(r"`(\S+)`:\n\n```diff\n-(.*)", PAGES["docs/looking-inside.md"]).groups()
    assert (ROOT / path).read_text("utf-8").count(old) == 1
