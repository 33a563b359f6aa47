"""Users' text in a CSV file, where a spreadsheet must not take it for a formula."""

import re
import unicodedata

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Some spreadsheets split at semicolons, whatever the quotes say, so what follows one may begin a cell too.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def inert(cell: str) -> str:
    shown = "".join(char for char in _CONTROL.sub(" ", cell) if unicodedata.category(char) != "Cf")
    return _FORMULA.sub(r"\1'", shown)
