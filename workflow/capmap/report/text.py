"""Numbers as the report writes them, and users' text made safe for each place that it is written to."""

import re

import polars as pl

from capmap.files import PathLike, aside

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"

_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: "{" + mark + "}" for mark in "[]*"},  # these would be read as options of the row's end before them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    "\r": " ",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    MINUS: "$-$",
    MISSING: "--",
}


def fixed(value: float | None, digits: int = 2, sign: str = "") -> str:
    return MISSING if value is None else f"{value:{sign}z,.{digits}f}".replace("-", MINUS)


def signed(value: float | None, digits: int = 2) -> str:
    return fixed(value, digits, "" if value == 0 else "+")


def whole(value: float | None) -> str:
    return fixed(value, 0)


def significant(value: float | None) -> str:
    """For raw scores and log-probabilities, whose scale is not known beforehand."""
    return MISSING if value is None else f"{value:+.3g}".replace("-", MINUS) if value else "0"


def percent(share: float | None) -> str:
    if share is None:
        return MISSING
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{100 * share:.2g}%"


def p_value(p: float | None) -> str:
    return MISSING if p is None else f"{p:.2g}" if p < 0.01 else f"{p:.3f}"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def listed(words: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shorten(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else text[: characters - 1] + "\N{HORIZONTAL ELLIPSIS}"


def latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&#])", r"\\\1", " ".join(text.split()))


def write_csv(path: PathLike, table: pl.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with aside(path) as partial:
        table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")).write_csv(partial)
