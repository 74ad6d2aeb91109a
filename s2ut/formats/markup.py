"""Tables for people: plain, Markdown or LaTeX. The first row is the header. Text stays text."""

import re
from collections.abc import Callable, Sequence

Rows = Sequence[Sequence[str]]

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


def plain_table(rows: Rows) -> str:
    """The first column is set to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ([label.ljust(first), *map(str.rjust, cells, widths)] for label, *cells in rows)
    return "\n".join("   ".join(line).rstrip() for line in lines)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]$&~]", r"\\\g<0>", " ".join(text.split()))


def markdown_table(rows: Rows) -> str:
    header, *body = (list(map(markdown_text, row)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *body])


def latex_text(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))


def latex_table(rows: Rows) -> str:
    """For the `booktabs` package."""
    header, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in rows)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join(
        [begin, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


STYLES: dict[str, tuple[Callable[[Rows], str], Callable[[str], str]]] = {
    "plain": (plain_table, str),
    "markdown": (markdown_table, markdown_text),
    "latex": (latex_table, latex_text),
}
"""How each writes a table, and a sentence."""
