"""Tables as Markdown and LaTeX, and plots as PDF."""

import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pyframe.comparison.intervals import Estimate
from pyframe.comparison.table import Table
from tests.comparison.examples import compare

names = st.text("ab_&|*`<>[]\\$~^{}%#-!() ", min_size=1).filter(str.strip)


def make_table(name):
    rows = [{"scorer": name, "raw_AUC": Estimate(0.9, 0.85, 0.95), "raw_AUC_sd": 0.01, "count": 3}]
    return Table.from_rows("Results", rows, formats={"raw_AUC": ".2f"}, hidden=["count"])


@given(names)
def test_a_markdown_parser_reads_any_name_as_text(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(make_table(name).to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} == {"text"}
    expected = ["scorer", "raw_AUC", " ".join(name.split()), "0.90 ± 0.01 [0.85, 0.95]"]
    assert ["".join(child.content for child in cell) for cell in cells] == expected


@given(names)
def test_latex_holds_no_unescaped_special_character(name):
    row = make_table(name).to_latex(["scorer"]).splitlines()[4].removesuffix(r" \\")
    assert not re.search(r"[\\&%$#_{}~^|<>\[*]|--", re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[*]?\}", " ", row))


def test_latex_matches_a_table_written_by_hand():
    assert make_table("a_b & c|d").to_latex(["scorer", "raw_AUC", "count"], intervals=False).splitlines() == [
        r"\begin{tabular}{lrl}",
        r"\toprule",
        r"scorer & raw\_AUC & count \\",
        r"\midrule",
        r"a\_b \& c\textbar{}d & 0.90 $\pm$ 0.01 & 3 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_every_table_and_plot_is_written_in_every_format(tmp_path):
    name, ids = "_a & $b$|c", compare().tables["segments"].to_columns()["id"]
    (tmp_path / "scores.csv").write_text("id,score\n" + "".join(f"{id},{len(id)}\n" for id in ids))
    comparison = compare(tmp_path / "out", scores={name: tmp_path / "scores.csv"})
    stems = {
        suffix: {path.stem for path in (tmp_path / "out").glob(f"*.{suffix}")} for suffix in ("csv", "md", "tex", "pdf")
    }
    assert stems["md"] == stems["tex"] == stems["csv"] - {"segments"} and stems["pdf"] == set(comparison.plots)
    pdf = (tmp_path / "out" / "det-swaps.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert ">_a &amp; $b$|c<" in (tmp_path / "out" / "det-swaps.svg").read_text("utf-8")
    assert r"\_a \& \$b\$\textbar{}c & " in (tmp_path / "out" / "results.tex").read_text("utf-8")
