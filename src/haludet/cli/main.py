"""The `haludet` command. Each subcommand imports its libraries when it runs, so help is quick."""

import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from haludet.cli import check, compare, data, diff, download, evaluate, index, serve, train
from haludet.errors import HaludetError

app = typer.Typer(
    help="Tell whether an LLM's answer is hallucinated, and where.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    check.check,
    diff.diff,
    index.index,
    train.train,
    train.calibrate,
    evaluate.evaluate,
    compare.compare,
    serve.serve,
    download.download,
    train.cache,
):
    app.command()(command)
app.add_typer(data.app, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"haludet {version('haludet')}")
        raise typer.Exit


@app.callback()
def _own_options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def _fail(message: str) -> int:
    print(f"haludet: {message}", file=sys.stderr)
    return 2


def _spread(arguments: list[str]) -> list[str]:
    """`--test a b` as `--test a --test b`: otherwise b would silently become a training file."""
    spread: list[str] = []
    for argument in arguments:
        follows_test = spread[-2:-1] == ["--test"] or "".join(spread[-1:]).startswith("--test=")
        spread += (
            ["--test", argument] if follows_test and not argument.startswith("-") else [argument]
        )
    return spread


def run(arguments: list[str]) -> int:
    try:
        return int(app(_spread(arguments), prog_name="haludet", standalone_mode=False) or 0)
    except HaludetError as error:
        return _fail(str(error))
    except (BrokenPipeError, SystemExit) as error:
        # The pipe's reader, such as `head`, has gone. Typer and Rich would exit with 1.
        if isinstance(error, SystemExit) and not isinstance(error.__context__, BrokenPipeError):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        return _fail(f"{error.strerror or error}{place}: put that right and run the command again.")
    except typer.Abort:
        return 130
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer's usage errors have no public class.
            raise
        return _fail(message) if (message := error.format_message()) else 2


def main() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    log = logging.getLogger("haludet")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    sys.exit(run(sys.argv[1:]))
