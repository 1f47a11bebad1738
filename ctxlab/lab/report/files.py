"""Writes results as files: a report, one table or chart, or a folder with all of them."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from ctxlab.errors import InputError, StoreError, unknown
from ctxlab.lab import plots
from ctxlab.lab.cache import write_whole
from ctxlab.lab.language import current, speaking
from ctxlab.lab.report.page import all_tables, page, slug, stems
from ctxlab.lab.results import Result, load
from ctxlab.lab.results.tables import to_csv, to_latex

Source = Result | str | PathLike[str]
FIGURE_FORMATS = ("svg", "png", "pdf")
FORMATS = ("csv", "tex", *FIGURE_FORMATS)


def report(
    *results: Source | Iterable[Source],
    out: str | PathLike[str] = "report.html",
    title: str | None = None,
    include_text: bool = False,
    language: str | None = None,
) -> Path:
    """Write results as one HTML file that opens offline, and return its path.

    Args:
        results: Results, or the files that they were saved in.
        out: The file to write.
        title: The page's title.
        include_text: Keep the transcripts' text, less its secrets, in a file that only you can read.
        language: "en", which is the default, or "zh" for Chinese.

    >>> import ctxlab, tempfile
    >>> drawn = ctxlab.picture([{"role": "user", "content": "Hello"}], tokenizer=len)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ctxlab.report(drawn, out=f"{folder}/chat.html", language="zh").name
    'chat.html'
    """
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report's name ends in .html, unlike {out}")
    with speaking(language or current()):
        html = page(_shareable(results, include_text), title, include_text)
    return write_whole(out, html.encode(errors="replace"), private=include_text)


def export(
    *results: Source | Iterable[Source],
    folder: str | PathLike[str],
    formats: Sequence[str] = FORMATS,
    include_text: bool = False,
) -> list[Path]:
    """Write every table and figure into a folder, under names such as `compare_recall_by_depth.svg`.

    Args:
        results: Results, or the files that they were saved in.
        folder: Where to write; it is made if need be.
        formats: Any of "csv", "tex", "svg", "png" and "pdf".
        include_text: Keep the transcripts' text, less its secrets.
    """
    for extension in set(formats) - set(FORMATS):
        raise InputError(unknown("format", extension, FORMATS))
    shared = _shareable(results, include_text)
    files: dict[str, bytes] = {}
    for stem, result in zip(stems(shared), shared, strict=True):
        with speaking(result.language):
            files |= _files(result, stem, formats)
    target = Path(folder).expanduser()
    try:
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"cannot make the folder {folder}: {error.strerror}") from error
    wanted = sorted(name for name in files if name.rpartition(".")[2] in formats)
    return [write_whole(target / name, files[name], private=include_text) for name in wanted]


def _files(result: Result, stem: str, formats: Sequence[str]) -> dict[str, bytes]:
    files = {f"{stem}_rows.csv": to_csv(result.rows)} if "csv" in formats else {}
    for name, table in all_tables(result).items():
        files[f"{stem}_{slug(name)}.csv"] = to_csv(table)
        files[f"{stem}_{slug(name)}.tex"] = (result.latex() if name == "Results" else to_latex(table)).encode()
    for name, figure in result.figures().items():
        for extension in set(formats) & set(FIGURE_FORMATS):
            files[f"{stem}_{slug(name)}.{extension}"] = plots.render(figure, extension)
    return files


def write(result: Result, path: str | PathLike[str], *, include_text: bool = False) -> Path:
    """One file, by its ending: the report, the result itself (.json.gz), the headline table or the main chart."""
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension == "gz":
        return result.save(path, include_text=include_text)
    if extension not in FORMATS:
        return report(result, out=path, include_text=include_text)
    shared = result.shareable(include_text)
    with speaking(shared.language):
        if extension in FIGURE_FORMATS:
            content = plots.render(shared.plot(), extension)
        else:
            content = to_csv(shared.table()) if extension == "csv" else shared.latex().encode()
    return write_whole(path, content, private=include_text)


def _shareable(sources: Iterable[Source | Iterable[Source]], include_text: bool) -> list[Result]:
    """Pages and files are made only from these copies, so no finding, table or chart can show what was left out."""
    shared = []
    for source in sources:
        if isinstance(source, Result):
            shared.append(source.shareable(include_text))
        elif isinstance(source, str | PathLike):
            shared.append(load(source).shareable(include_text))
        elif isinstance(source, Iterable):
            shared += _shareable(source, include_text)
        else:
            raise InputError(f"a report takes results or the paths of saved ones, not {type(source).__name__}")
    if not shared:
        raise InputError("there is no result to report")
    return shared
