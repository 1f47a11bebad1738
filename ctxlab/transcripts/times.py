"""Times as people and spreadsheets write them, in ISO 8601."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from ctxlab.errors import InputError
from ctxlab.text.words import fold
from ctxlab.transcripts.names import quoted

_YEAR_LAST = r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?!\d)"
_YEAR_FIRST = r"(\d{4}) ?[./年-] ?(\d\d?) ?[./月-] ?(\d\d?)(?!\d)日?"


def day_comes_first(written: Iterable[Any]) -> bool | None:
    """What a file's dates show about their order, if anything."""
    dotted = None
    for value in written:
        if isinstance(value, str) and (date := re.match(_YEAR_LAST, value.strip())):
            if int(date[3]) > 12:
                return False
            if int(date[1]) > 12 and len(date[4]) == 4:  # 24/05/23 may also begin with its year
                return True
            if date[2] == "." and len(date[4]) == 4:
                dotted = True
    return dotted


def iso_time(value: Any, dayfirst: bool | None) -> str:
    text = str(value).strip()
    with suppress(ValueError, OverflowError, OSError):
        if len(text) < 100 and (time := _from_number(text) or _from_text(text, dayfirst)):
            return time.isoformat()
    if dayfirst is None and re.match(_YEAR_LAST, text):
        raise InputError(
            f"the date {quoted(text)!r} can be read in more than one order; write dates as 2024-01-31, "
            "or pass dayfirst=True or False to ctxlab.read (--dayfirst or --no-dayfirst)"
        )
    order = f" with the {'day' if dayfirst else 'month'} first" if re.match(_YEAR_LAST, text) else ""
    raise InputError(f"{quoted(text)!r} is not a full date{order}; write it as 2024-01-31 09:30, or remove the field")


def _from_number(text: str) -> datetime | None:
    if not re.fullmatch(r"\d+(?:[.,]\d+)?", text):
        return None
    if re.fullmatch(r"(?:19|20)\d{6}(?:\d{6})?", text):
        return datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S")
    number = float(text.replace(",", "."))
    if 25_569 <= number < 73_051:  # a spreadsheet's day count, 1970 to 2100
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 1e8 <= number / per_second < 5e9:  # Unix time, 1973 to 2128
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(text)


def _from_text(text: str, dayfirst: bool | None) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if date := re.match(_YEAR_LAST, text):
        if dayfirst is None and (int(date[1]) != int(date[3]) or int(date[1]) > 12):
            return None
        day, month = (date[1], date[3]) if dayfirst else (date[3], date[1])
        year = date[4] if len(date[4]) == 4 else str(datetime.strptime(date[4], "%y").year)
    elif date := re.match(_YEAR_FIRST, text):
        year, month, day = date.groups()
    elif re.search(r"\d[/-]\d\d?[/-]\d", text):  # an order that the library below would guess
        return None
    if date:
        text = f"{datetime(int(year), int(month), int(day)).date()} {text[date.end() :].lstrip(' ,T')}".strip()
        with suppress(ValueError):
            return datetime.fromisoformat(re.sub(r" (\d):", r" 0\1:", text))
        for clock in ("%I:%M %p", "%I:%M:%S %p"):
            with suppress(ValueError):
                return datetime.strptime(text, f"%Y-%m-%d {clock}")
    import dateparser  # slow, so kept for names of months and the like

    return dateparser.parse(
        fold(text), languages=["en", "zh"], settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    )
