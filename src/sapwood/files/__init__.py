"""Files to frames. Libraries decode and parse; the code here finds the table and the kind of each column.

The way is: a format's module gives a `Grid` of cells (`header` finds its names), `asides` takes out the rows
that are not data, and `columns` reads each column as `numbers`, `dates` or `levels`.
"""

from sapwood.files.options import Options
from sapwood.files.table import TableFile, read_table

__all__ = ["Options", "TableFile", "read_table"]
