"""The manual's pages, parsed. CONTRIBUTING.md explains the marks that a block can have."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
SHELLS = {"sh", "bash", "shell"}

_MARK = re.compile(r"<!--\s*(not run|save as|wait until|output)\b:?(.*?)-->\s*", re.DOTALL)


@dataclass(frozen=True)
class Block:
    """A fenced block, or the command of a `wait until` comment."""

    place: str
    language: str
    text: str
    mark: str = ""
    detail: str = ""

    @property
    def runs(self):
        return self.language in {*SHELLS, "python"} and self.mark in ("", "wait until")


class Page:
    def __init__(self, path):
        self.path = path
        self.tokens = MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))

    def __str__(self):
        return f"{self.path.parent.name}/{self.path.name}" if self.in_docs else self.path.name

    @property
    def in_docs(self):
        return self.path.is_relative_to(ROOT / "docs")

    @cached_property
    def blocks(self):
        blocks, mark = [], ()
        for token in self.tokens:
            place = f"{self}:{token.map[0] + 1}" if token.map else ""
            found = token.type == "html_block" and _MARK.fullmatch(token.content)
            if token.type in ("fence", "code_block"):
                blocks.append(Block(place, token.info.strip(), token.content, *mark))
            elif found and found[1] == "wait until":
                blocks.append(Block(place, "sh", found[2].strip(), "wait until"))
            mark = (found[1], found[2].strip()) if found and found[1] != "wait until" else ()
        return blocks

    @cached_property
    def anchors(self):
        """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
        anchors = []
        for opening, inline in pairwise(self.tokens):
            if opening.type == "heading_open":
                slug = re.sub(r"[^\w\- ]", "", _plain(inline).lower()).replace(" ", "-")
                names = [slug, *(f"{slug}-{n}" for n in range(1, len(anchors) + 1))]
                anchors.append(next(name for name in names if name not in anchors))
        return anchors

    @property
    def links(self):
        spans = [span for token in self.tokens for span in token.children or ()]
        return [link for span in spans if (link := span.attrGet("href") or span.attrGet("src"))]

    @property
    def code_spans(self):
        spans = [span for token in self.tokens for span in token.children or ()]
        return [span.content for span in spans if span.type == "code_inline"]


def _plain(inline):
    spans = inline.children or ()
    return "".join(span.content for span in spans if span.type in ("text", "code_inline"))


MANUAL = [
    Page(path)
    for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md")))
]
