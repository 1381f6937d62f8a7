"""Reads pages as a person would, and makes studies to report on."""

import json
from html.parser import HTMLParser

from scheduler.reports.facts import study_facts
from scheduler.results.result import result_of
from tests.small_study import study_text
from tests.support import run_study

AWKWARD = {
    "ada": "<script>alert(1)</script>",
    "bob": "$x^2$",
    "cy": "=1+1",
    "north": '@"><img src=x>',
}


class Page(HTMLParser):
    """A page's tags, its text, and its tables by their labels."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.tables = [], [], {}
        self._rows, self._in_cell, self._in_style = [], False, False
        self.feed(html)
        self.text = " ".join("".join(self.texts).split())

    def table(self, label):
        """Each row's cells, under its first."""
        return {
            row[0].strip(): [" ".join(c.split()) for c in row[1:]] for row in self.tables[label]
        }

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append((tag, attrs))
        self._in_style = tag == "style"
        if attrs.get("class") == "scroll":
            self._rows = self.tables[attrs["aria-label"]] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if not self._in_style:
            self.texts.append(data)
        if self._in_cell:
            self._rows[-1][-1] += data


def awkward_study(**parts):
    text = study_text(**parts)
    for old, new in AWKWARD.items():
        text = text.replace(f'"{old}"', json.dumps(new))
    return text


def toy_facts(plan, **lab):
    return study_facts(result_of(run_study(plan, **lab)[1]))
