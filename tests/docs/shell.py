"""Finds the commands in a shell block, and gives labquota's to the real parser."""

import re
import shlex
from itertools import dropwhile
from pathlib import PurePosixPath

import click

from tests.command_line import COMMANDS, flags_of, parsed

_KEYWORDS = {"if", "then", "else", "fi", "while", "until", "do", "done", "!", "{", "}"}


def commands_in(text):
    """The words of each simple command, without its variables and redirections."""
    text = re.sub(r"(?<=\s)\d>", ">", text.replace("\\\n", " ")).replace("\n", "\n ; ")
    lexer = shlex.shlex(text + "\n ;", posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in lexer:
        if word in (">", ">>", "<", ">&", "&>"):
            next(lexer)
        elif word and not word.strip(";&|()"):
            if words := list(dropwhile(_is_preamble, words)):
                yield words
            words = []
        else:
            words.append(word)
            for inner in re.findall(r"\$\((.*)\)", word):
                yield from commands_in(inner)


def labquota_commands(text):
    """The arguments of each call of labquota, also of one behind `sudo` or `docker exec`."""
    for words in commands_in(text):
        for number, word in enumerate(words):
            rest = words[number + 1 :]
            is_program = number == 0 or (rest and rest[0] in COMMANDS)
            if PurePosixPath(word).name == "labquota" and is_program:
                yield rest
                break


def parse(words):
    """Parse as the program does, but take no abbreviated flag: a new flag could break it."""
    try:
        values = parsed(*words)
    except click.exceptions.Exit:
        return None  # It was asked for help.
    except click.UsageError as error:
        raise AssertionError(f"the parser refuses: labquota {shlex.join(words)}") from error
    flags = {word.partition("=")[0] for word in words if word.startswith("--")}
    assert flags <= flags_of(COMMANDS[values.command]), f"the parser refuses: {flags}"
    return values


def _is_preamble(word):
    return word in _KEYWORDS or re.match(r"\w+=", word)
