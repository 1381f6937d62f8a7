"""The rows of a text file or of one sheet of a workbook, before any is taken for a header."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.tables.cells import Place, Row
from labquota_base.tables.numbers import is_number

_CALCULATE = "Open the workbook in a spreadsheet program, recalculate it in full and save it."


@dataclass(frozen=True, eq=False)
class Sheet:
    """The filled rows of a sheet. `Table` describes `decimal` and `point_is_usual`.

    Attributes:
        name: The sheet's name in its workbook. It is empty for a text file.
        hidden: The lines that a spreadsheet program does not show.
        percentages: The cells that it shows as a hundred times their value.
        uncalculated: The formulas that have no stored value.
        zero_formulas: The formulas whose stored value is 0.
        asks_to_recalculate: Whether the workbook says that its stored values are out of date.
    """

    path: Path
    rows: Sequence[Row]
    name: str = ""
    decimal: str | None = None
    point_is_usual: bool = True
    hidden: Collection[int] = ()
    percentages: Collection[Place] = ()
    uncalculated: Sequence[Place] = ()
    zero_formulas: Collection[Place] = ()
    asks_to_recalculate: bool = False

    def check_calculated(self) -> None:
        """Refuses a formula with no value, which would pass for an empty cell."""
        if self.uncalculated:
            raise self.fault(self.uncalculated[0], "a formula has not been calculated", _CALCULATE)

    def misleading(self, cells: Iterable[tuple[Place, str]]) -> InputError | None:
        """Returns an error if the stored numbers of one quantity may not be what was meant."""
        if not self.percentages and not self.zero_formulas:
            return None
        numbers = [place for place, text in cells if is_number(text)]
        # A program that cannot calculate stores 0 for each formula, and asks for a recalculation.
        # LibreOffice keeps those zeros when it saves the file again, but drops the request.
        zeros = [place for place in numbers if place in self.zero_formulas]
        if zeros and (self.asks_to_recalculate or len(zeros) == len(numbers) > 1):
            remedy = f"{_CALCULATE} If it really is 0, replace the formula with its value."
            return self.fault(
                zeros[0], "a formula holds 0, as if it has not been calculated", remedy
            )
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
