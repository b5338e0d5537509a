"""The entry point: finds the command, and turns failures into messages and exit statuses."""

import logging
import re
import sys
from collections.abc import Sequence

import click

from bayes_spark import __version__
from bayes_spark.cli.command import Parser
from bayes_spark.cli.commands import COMMANDS
from bayes_spark.errors import BayesError

_JAVA_FRAME = re.compile(r"\t+(at |\.\.\.)")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return Parser(cmd_name, COMMANDS) if cmd_name in COMMANDS else None


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    group = _Commands(
        help="Bayesian classification for data lakes, on Apache Spark.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    click.version_option(__version__, message="%(prog)s %(version)s")(group)
    log, handler = logging.getLogger("bayes_spark"), logging.StreamHandler(sys.stderr)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if "--verbose" in arguments else logging.INFO)
    try:
        group.main(list(arguments), "bayes-spark", standalone_mode=False)
        return 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BayesError as error:
        log.error("Error: %s", error)
        return error.exit_status
    except click.Abort:
        log.error("Interrupted.")
        return 1
    except Exception as error:
        log.debug("", exc_info=True)
        lines = [line for line in str(error).splitlines() if not _JAVA_FRAME.match(line)]
        said = "\n".join(lines[:40]).strip()
        log.error("Failed: %s: %s\nAdd --verbose for the whole trace.", type(error).__name__, said)
        return 1
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def main(command: str | None = None) -> None:
    """The console script; a spark-submit job passes its own command."""
    sys.exit(run([command, *sys.argv[1:]] if command else sys.argv[1:]))
