"""The rows of a CSV or TSV file or of a sheet, found under whatever a spreadsheet put above its header."""

import csv
import io
from itertools import islice

from ctxlab.errors import InputError
from ctxlab.messages import MAX_MESSAGE_BYTES
from ctxlab.transcripts.files import Placed
from ctxlab.transcripts.names import bare, keys_for, known_role, quoted

MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_LONGEST_HEADER = 100_000


def table_rows(text: str, origin: str) -> list[Placed]:
    lines = io.StringIO(text)
    above, separator, header = _header(lines, origin)
    _check_header(header, f"{origin}, line {above}")
    width = max(column for column, name in enumerate(header, 1) if name.strip())
    keys = keys_for(tuple(header))
    needed = header.index((keys["text"] or keys["messages"])[0]) + 1
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], above + 1
    try:
        for cells in reader:
            place, line = f"line {line}", above + reader.line_num + 1
            if not any(cell.strip() for cell in cells) or cells == header or cells == ["```"]:
                continue
            if any(cell.strip() for cell in cells[width:]) or len(cells) < needed:
                raise InputError(
                    f"{origin}, {place}: the row has {len(cells)} cells and the header has {width}; "
                    f"text that holds {separator!r} or a line break must be in double quotes"
                )
            rows.append((place, dict(zip(header, cells, strict=False))))
    except csv.Error as error:
        cause = "a cell's double quotes do not pair up; inside a quoted cell, write each one twice"
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {MAX_MESSAGE_BYTES:,} characters"
        raise InputError(f"{origin}, line {line}: {cause}") from None
    return rows


def sheet_rows(rows: list[list[str]], origin: str) -> list[Placed]:
    """Empty for a sheet of other things, such as notes or totals."""
    tops = [keys_for(tuple(cell[:100] for cell in cells)) for cells in rows[:MAX_TITLE_LINES]]
    found = [at for at, keys in enumerate(tops) if keys["role"] and keys["text"]]
    found += [at for at, keys in enumerate(tops) if keys["messages"] and _holds_json(rows[at + 1 : at + 2])]
    if not found:
        if sum(any(known_role(cell[:40]) == "user" for cell in cells) for cells in rows) > 1:
            raise InputError(f"{origin}: it holds messages, but no header with a 'role' and a 'text' column")
        return []
    header = rows[found[0]]
    _check_header(header, f"{origin}, row {found[0] + 1}")
    return [
        (f"row {number}", dict(zip(header, [*cells, *[""] * len(header)], strict=False)))
        for number, cells in enumerate(rows[found[0] + 1 :], found[0] + 2)
        if any(cell.strip() for cell in cells) and cells != header
    ]


def _holds_json(rows: list[list[str]]) -> bool:
    return any(cell.startswith("[") for cells in rows for cell in cells)


def _check_header(header: list[str], place: str) -> None:
    named = [bare(name) for name in header]
    for name in {bare(key) for found in keys_for(tuple(header)).values() for key in found}:
        if named.count(name) > 1:
            raise InputError(f"{place}: two columns are named {name!r}")


def _header(lines: io.StringIO, origin: str) -> tuple[int, str, list[str]]:
    """The first line that names a role and a text column, or a column of whole conversations."""
    widest: list[str] = []
    whole = None
    for number, line in enumerate(islice(iter(lines.readline, ""), MAX_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])
            keys = keys_for(tuple(cell[:100] for cell in cells))
            if keys["role"] and keys["text"]:
                return number, separator, cells
            if keys["messages"] and not whole and len(cells) >= len(widest):
                whole = number, separator, cells, lines.tell()
            widest = max(widest, cells, key=len)
    if whole:  # only now, since a title such as "Transcript" also looks like this
        lines.seek(whole[3])
        return whole[:3]
    if not widest:
        raise InputError(f"{origin}: the file is empty")
    found = ", ".join(repr(quoted(cell)) for cell in widest[:8])
    raise InputError(
        f"{origin}: none of the first {MAX_TITLE_LINES} lines is a header with a 'role' and a 'text' column; "
        f"found {found}"
    )
