"""Adds to Click what every command needs: --json, an example, and more ways to write flags."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")
_SEPARATOR = "\0"  # No word of a command line can contain it.


class ListOption(click.Option):
    """A flag that takes every word up to the next flag, as in `--results a.csv b.csv`."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        lists = value if self.multiple else [value]
        return [self.type(word, self, ctx) for each in lists for word in each.split(_SEPARATOR)]


class Command(click.Command):
    """A command that takes --json and abbreviated flags. Its function returns the exit status.

    Args:
        example: A command line for the help, without `labquota`.
        at_most_one: The names of parameters that exclude each other.
        exactly_one: The same, where one of them is required.
    """

    def __init__(
        self,
        *args: Any,
        example: str = "",
        at_most_one: Sequence[str] = (),
        exactly_one: Sequence[str] = (),
        **settings: Any,
    ) -> None:
        super().__init__(*args, **settings)
        self.epilog = f"\b\nexample: labquota {example}" if example else None
        summary = (self.help or "").partition("\n\n")[0]
        self.short_help = " ".join(summary.split())  # Click would cut a long one short.
        self.exclusive = {"at most": at_most_one, "exactly": exactly_one}
        click.option(
            "--json", is_flag=True, expose_value=False, callback=_note_json, help="Print only JSON."
        )(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # The shell is completing an unfinished line.
            return super().parse_args(ctx, args)
        rest = super().parse_args(ctx, self._normalise(ctx, list(args)))
        for rule, names in self.exclusive.items():
            given = sum(ctx.get_parameter_source(n) is ParameterSource.COMMANDLINE for n in names)
            if given > 1 or (names and not given and rule == "exactly"):
                hints = [each.get_error_hint(ctx) for each in self.params if each.name in names]
                ctx.fail(f"Give {rule} one of {' and '.join(hints)}.")
        return rest

    def _normalise(self, ctx: click.Context, words: list[str]) -> list[str]:
        """Rewrite a line as Click needs it: full flags with their values, then the arguments."""
        options = {
            flag: each
            for each in self.get_params(ctx)
            if isinstance(each, click.Option)
            for flag in each.opts
        }
        flags, arguments = [], []
        while words and (word := words.pop(0)) != "--":
            if not _is_flag(word, options):
                arguments.append(word)
                if isinstance(self, click.Group):
                    break  # The remaining words belong to the subcommand.
                continue
            name, equals, value = word.partition("=")
            matches = [name] if name in options else [f for f in options if f.startswith(name)]
            if len(matches) != 1:
                raise click.NoSuchOption(name, possibilities=matches or list(options), ctx=ctx)
            flag, option = matches[0], options[matches[0]]
            if not (equals or option.is_flag):
                count = next((n for n, w in enumerate(words) if _is_flag(w, options)), len(words))
                if not count:
                    ctx.fail(f"Option {flag!r} requires an argument.")
                count = count if isinstance(option, ListOption) else 1
                equals, value, words = "=", _SEPARATOR.join(words[:count]), words[count:]
            flags.append(flag + equals + value)
        return [*flags, "--", *arguments, *words] if arguments or words else flags


class Group(Command, click.Group):
    """A command with subcommands, which its help lists in the order of their definition."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


command = partial(click.command, cls=Command)


def wants_json() -> bool:
    """Whether --json was given, to the running command or to its group."""
    return "labquota.json" in click.get_current_context().meta


def _is_flag(word: str, known: Iterable[str]) -> bool:
    """Whether a word is a flag. Values such as `-5`, `-` and `- see the log` are not."""
    if " " in word:
        return word.startswith("--") and any(f.startswith(word.partition("=")[0]) for f in known)
    return word.startswith("-") and word != "-" and not _NEGATIVE_NUMBER.fullmatch(word)


def _note_json(ctx: click.Context, _: click.Parameter, given: bool) -> None:
    if given:
        ctx.meta["labquota.json"] = True
