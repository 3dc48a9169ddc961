"""Builds the folder that HALUDET_DATA names, and says which rows are not as recorded."""

import argparse
import sys
from pathlib import Path

from benchmarks.data.build import SourceError, build
from benchmarks.data.sources import NOT_PUBLIC, SOURCES


def _within(name, asked):
    return name == asked or name.startswith(f"{asked.rstrip('/')}/")


def _parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.data", description=__doc__)
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder to write")
    parser.add_argument("sets", metavar="SET", nargs="*", help="a set or a folder; default: all")
    parser.add_argument(
        "--sources",
        metavar="DIR",
        type=Path,
        default=Path("build/sources"),
        help="where downloads are looked for and kept; default: %(default)s",
    )
    options = parser.parse_intermixed_args(arguments)
    known = [*SOURCES, NOT_PUBLIC]
    for asked in options.sets:
        if not any(_within(name, asked) for name in known):
            parser.error(f"there is no set {asked}. Choose from: {', '.join(SOURCES)}")
    names = [n for n in known if not options.sets or any(_within(n, a) for a in options.sets)]
    return options, names


def main(arguments=None):
    options, names = _parse(arguments)
    failed = names == [NOT_PUBLIC]
    for name in names:
        if name == NOT_PUBLIC:
            print(f"{name}: not public, so it can't be rebuilt")
            continue
        try:
            for file, wanted, missing, changed in build(name, options.sources, options.out):
                print(f"{file}: {wanted} rows, {missing} not found, {changed} changed", flush=True)
                failed |= bool(missing or changed)
        except (SourceError, OSError) as error:
            print(f"{name}: not built: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
