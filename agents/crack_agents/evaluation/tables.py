"""Tables as plain text, Markdown, LaTeX and CSV. In each of them, a user's names stay text."""

import csv
import io
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from tabulate import tabulate

Style: TypeAlias = Literal["text", "md", "tex"]

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # At the start of a row, these would become options of the line break before it.
    "[": "{[}",
    "*": "{*}",
    **{sign: "\\" + sign for sign in "&%$#_{}"},
}
HEADER_WIDTH = 12
FORMATS = {"text": "simple", "md": "github", "tex": "latex_raw"}


def escaped(text: str, style: Style) -> str:
    """`text` on one line, with no character that the style would read as markup."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    if style == "md":
        return re.sub(r"[\\`*|\[\]&$~#]|<(?! )|(?<![a-z])_|_(?![a-z0-9])", r"\\\g<0>", text)
    return "".join(LATEX.get(sign, sign) for sign in text) if style == "tex" else text


class Table(NamedTuple):
    """Cells of text under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def render(blocks: Iterable[str | Table], style: Style) -> str:
    """Paragraphs and tables, one after the other."""

    def one(block: str | Table) -> str:
        if isinstance(block, str):
            return escaped(block, style)
        header, *rows = ([escaped(cell, style) for cell in row] for row in (block.header, *block.rows))
        if style == "text":  # Headers of several lines keep the table within a terminal's width.
            header = [textwrap.fill(cell, HEADER_WIDTH) for cell in header]
        return tabulate(rows, header, FORMATS[style], disable_numparse=True)

    return "\n\n".join(map(one, blocks))


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """The content of a CSV file."""

    def inert(cell: object) -> object:
        # A spreadsheet would run text that starts like a formula.
        if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{cell}"
        return f"{cell:.6g}" if isinstance(cell, float) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([inert(cell) for cell in row] for row in (header, *rows))
    return text.getvalue().encode()
