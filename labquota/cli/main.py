"""Lists the commands, runs one, and turns errors into exit statuses."""

import io
import logging
import sys
from collections.abc import Sequence

import click
from click.shell_completion import shell_complete

from labquota.cli import agent, backups, compare, results, start
from labquota.cli.live import links, operate, status
from labquota.cli.output import notice
from labquota.cli.parsing import Group
from labquota.cli.running import rounds, serve
from labquota.cli.setup import campaigns, fit, plan, priors, read
from labquota_base.errors import InputError, LabquotaError

SECTIONS: dict[str, list[click.Command]] = {
    "Get started": [start.demo, start.init],
    "Set up a study": [
        campaigns.check,
        read.read,
        campaigns.prepare,
        campaigns.calibrate,
        priors.priors,
        fit.fit,
        plan.plan,
    ],
    "Compare policies": [compare.simulate, compare.benchmark],
    "Run a study": [rounds.run, rounds.allocate, serve.serve],
    "Watch and steer a live study": [status.status, links.links, operate.operate],
    "Take part as an agent": [agent.agent],
    "Read the results": [results.report, results.export, results.audit],
    "Back up and restore": [backups.backup, backups.restore, backups.reconcile],
}


class _Program(Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{c.name:{width}}", c.get_short_help_str()) for c in commands]
                )


def _print_completion(ctx: click.Context, _: click.Parameter, shell: str | None) -> None:
    if shell and not ctx.resilient_parsing:
        ctx.exit(shell_complete(cli, {}, "labquota", "_LABQUOTA_COMPLETE", f"{shell}_source"))


@click.group(
    "labquota",
    cls=_Program,
    commands=[command for commands in SECTIONS.values() for command in commands],
    example="demo --out out/demo",
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.option(
    "--completion",
    type=click.Choice(["bash", "zsh", "fish"]),
    callback=_print_completion,
    expose_value=False,
    help="Print the script that sets up tab completion in this shell.",
)
def cli() -> None:
    """Name the best AI agent for a lab with as few measurements as possible."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A Windows console lacks most letters.
    if logging.lastResort:  # It shows the packages' warnings, unless a command sets up a log.
        logging.lastResort.setFormatter(logging.Formatter("warning: %(message)s"))
    try:
        return cli.main(argv, "labquota", standalone_mode=False, windows_expand_args=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except LabquotaError as error:
        notice(f"labquota: {error}")
        return 2 if isinstance(error, InputError) else 1
    except click.Abort as abort:
        if isinstance(abort.__cause__, EOFError):  # Click takes a truncated file for Ctrl-D.
            raise abort.__cause__ from None
        notice("labquota: interrupted.")
        return 130
