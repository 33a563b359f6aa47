"""Card-hours as CSV, in which no name can be taken for a formula."""

import csv
import io

from drover.model.cells import inert
from drover.sdk.card_hours import CardHours, CardHoursRow

_FIGURES = CardHoursRow.__struct_fields__[1:]


def to_csv(report: CardHours) -> str:
    """It has no row for the total, which would spoil a sum or a pivot table."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow((*report.by, *_FIGURES))
    for row in report.rows:
        figures = (getattr(row, name) for name in _FIGURES)
        numbers = (f"{each:f}".rstrip("0").rstrip(".") if isinstance(each, float) else each for each in figures)
        writer.writerow((*map(inert, row.group.values()), *numbers))
    return text.getvalue()
