"""The rows of a text file or of one sheet of a workbook, before any is taken for a header."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables.cells import Place, Row
from labquota_base.tables.numbers import is_number


@dataclass(frozen=True, eq=False)
class Sheet:
    """The filled rows of a sheet. `Table` describes `decimal` and `point_is_usual`.

    Attributes:
        name: The sheet's name in its workbook. It is empty for a text file.
        hidden: The lines that a spreadsheet program does not show.
        percentages: The cells that it shows as a hundred times their value.
        uncalculated: The formulas that have no stored value.
    """

    path: Path
    rows: Sequence[Row]
    name: str = ""
    decimal: str | None = None
    point_is_usual: bool = True
    hidden: Collection[int] = ()
    percentages: Collection[Place] = ()
    uncalculated: Sequence[Place] = ()

    def check_calculated(self) -> None:
        """Refuses a formula with no value, which would pass for an empty cell or for 0."""
        if self.uncalculated:
            remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
            raise self.fault(self.uncalculated[0], "a formula has not been calculated", remedy)

    def mixed_percentages(self, cells: Iterable[tuple[Place, str]]) -> InputError | None:
        """Returns the error for cells that show 65 and 72%, which are stored as 65 and 0.72."""
        if not self.percentages:
            return None
        numbers = [place for place, text in cells if is_number(text)]
        marked = [place for place in numbers if place in self.percentages]
        if len(marked) in (0, len(numbers)):
            return None
        problem = "this cell is formatted as a percentage and others are not, so 72% would be 0.72"
        return self.fault(marked[0], problem, "Give them all one format, and check their values.")

    def fault(self, place: Place, problem: str, remedy: str) -> InputError:
        """Returns an error that names a cell of a workbook as a spreadsheet program does."""
        from openpyxl.utils import get_column_letter  # openpyxl is slow to import.

        cell = f"sheet {self.name!r}, cell {get_column_letter(place[1] + 1)}{place[0]}"
        return InputError(problem, remedy, self.path, cell)
