"""Files: reading scans, and writing masks, contours and tables."""

from .checks import FileNote
from .reading import colours_of, names_of, read
from .tables import write_contours, write_table
from .writing import check_writable, write

__all__ = [
    "FileNote",
    "check_writable",
    "colours_of",
    "names_of",
    "read",
    "write",
    "write_contours",
    "write_table",
]
