"""Looks into the real command line, and parses lines without running them."""

from types import SimpleNamespace

import click

from labquota.cli.main import cli

COMMANDS = cli.commands


def subcommands(command):
    if not isinstance(command, click.Group):
        return {}
    context = click.Context(command)
    return {name: command.get_command(context, name) for name in command.list_commands(context)}


def with_subcommands(command):
    yield command
    for inner in subcommands(command).values():
        yield from with_subcommands(inner)


def flags_of(command):
    """Its long flags, and those of its subcommands."""
    names = {name for each in with_subcommands(command) for p in each.params for name in p.opts}
    return {"--help", *(name for name in names if name.startswith("--"))}


def parsed(*words):
    """The values that a command's function would be given, and the command's name."""
    context, words = None, list(words)
    command = cli
    while isinstance(command, click.Group):
        start = next((n for n, word in enumerate(words) if not word.startswith("-")), len(words))
        context = command.make_context(command.name, words[: start + 1], context)
        _, command, words = command.resolve_command(context, words[start:])
    context = command.make_context(command.name, words, context)
    return SimpleNamespace(command=context.command_path.split()[1], **context.params)
