"""ctxlab report RESULT... [--out report.html] [--export FOLDER]"""

import argparse
from pathlib import Path

from ctxlab.cli.options import add_output


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", metavar="RESULT", help="a file written by --out NAME.json.gz")
    parser.add_argument("--title", help="the report's title")
    add_output(parser, (".html",))
    parser.add_argument("--export", metavar="FOLDER", help="write every table and figure there")
    parser.add_argument("--formats", default="csv,tex,svg,png,pdf", help="what --export writes (%(default)s)")


def run(args: argparse.Namespace) -> None:
    from ctxlab.lab.language import speaking
    from ctxlab.lab.report import export, report
    from ctxlab.lab.results import load

    results = [load(path) for path in args.results]
    with speaking(args.language):
        if args.export:
            written = export(
                results, folder=args.export, formats=args.formats.split(","), include_text=args.include_text
            )
            print(f"Wrote {len(written)} files in {args.export}")
        for out in args.out or ([] if args.export else [Path("report.html")]):
            print(f"Wrote {report(results, out=out, title=args.title, include_text=args.include_text)}")
