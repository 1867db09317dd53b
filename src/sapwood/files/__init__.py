"""Files to frames. Libraries decode and parse; the code here finds the table and the kind of each column.

Each format's module opens a file as a `Grid`. ARFF, Parquet and the `statistical` formats declare their types, and
are taken as they are. The cells of `delimited` text and of a `workbook` are text: `header` finds the column names,
`non_data` and `totals` find the rows to leave out, and `columns` reads each column as `numbers`, `dates` or `levels`.
"""

from sapwood.files.options import Options
from sapwood.files.table import TableFile, read_table

__all__ = ["Options", "TableFile", "read_table"]
