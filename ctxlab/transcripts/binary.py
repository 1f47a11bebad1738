"""The rows of Parquet files and Excel workbooks, through pyarrow and openpyxl."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ctxlab.errors import CtxlabError, InputError
from ctxlab.transcripts.files import Placed, check_size, numbered, plain
from ctxlab.transcripts.tables import sheet_rows


def parquet_rows(path: Path) -> list[Placed]:
    from pyarrow import parquet

    with _opening(path, "Parquet"), parquet.ParquetFile(path) as file:
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        check_size(path, sum(group.total_byte_size for group in groups))
        return numbered(plain(file.read().to_pylist()), "row")


def workbook_sheets(path: Path) -> dict[str, list[Placed]]:
    """The rows of each sheet that holds messages, by the sheet's name."""
    with _opening(path, "an Excel workbook"):
        with ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        # A text that starts with "=" is often saved as a formula with no value. Then the formula is the text.
        values, formulas = _cells(path, data_only=True), _cells(path, data_only=False)
    sheets = {}
    for name, rows in values.items():
        cells = [list(map(_first_given, zip_longest(*pair))) for pair in zip(rows, formulas[name], strict=True)]
        if found := sheet_rows(cells, f"{path}, sheet {name!r}"):
            sheets[name] = found
    if not sheets:
        raise InputError(f"{path}: no sheet has a header with a 'role' and a 'text' column, and rows under it")
    return sheets


def _cells(path: Path, *, data_only: bool) -> dict[str, list[Any]]:
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore"),  # of styles and the like, which are not read
        closing(load_workbook(path, read_only=True, data_only=data_only)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs write a wrong size, which would hide rows
        return {sheet.title: list(sheet.values) for sheet in book.worksheets}


def _first_given(cells: tuple[Any, ...]) -> str:
    from openpyxl.utils.escape import unescape

    return str(unescape(str(next((plain(cell) for cell in cells if cell is not None), ""))))


@contextmanager
def _opening(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except CtxlabError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in a zip, XML or Thrift parser
        raise InputError(f"{path}: cannot read it as {kind} ({type(error).__name__})") from None
