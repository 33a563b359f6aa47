"""Card-hours as CSV, in which no name can be taken for a formula."""

import csv
import io
import re
import unicodedata

from drover.sdk.card_hours import CardHours, CardHoursRow

_FIGURES = CardHoursRow.__struct_fields__[1:]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Some spreadsheets split at semicolons, whatever the quotes say, so what follows one may begin a cell too.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def to_csv(report: CardHours) -> str:
    """It has no row for the total, which would spoil a sum or a pivot table."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow((*report.by, *_FIGURES))
    for row in report.rows:
        figures = (getattr(row, name) for name in _FIGURES)
        numbers = (f"{each:f}".rstrip("0").rstrip(".") if isinstance(each, float) else each for each in figures)
        writer.writerow((*map(_inert, row.group.values()), *numbers))
    return text.getvalue()


def _inert(cell: str) -> str:
    shown = "".join(char for char in _CONTROL.sub(" ", cell) if unicodedata.category(char) != "Cf")
    return _FORMULA.sub(r"\1'", shown)
