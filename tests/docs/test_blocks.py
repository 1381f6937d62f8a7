"""Every fenced block of the manual is run, checked, or marked with the reason why not."""

import ast
import json
import os
import re
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.docs.pages import MANUAL, ROOT, SHELLS, Page
from tests.docs.running import follow, objections
from tests.docs.shell import commands_in, labquota_commands, parse
from tests.docs.study_keys import check_toml


def image_variables():
    """In the container, these stand for some arguments."""
    return re.findall(r"(LABQUOTA_\w+)=(\S+)", (ROOT / "deploy/Dockerfile").read_text("utf-8"))


def check_blocks(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"), re.MULTILINE)
    for number, block in enumerate(page.blocks):
        print(block.place)  # Pytest shows it with a failure.
        assert block.runs or block.mark or block.language == "toml", "neither run nor marked"
        assert list(objections(block)) == []
        if block.mark == "not run":
            assert len(block.detail.split()) >= 2, "the mark gives no reason"
        if block.mark == "save as":
            later = page.blocks[number + 1 :]
            assert any(Path(block.detail).stem in each.text for each in later), "never used"
        if block.language in SHELLS:
            with patch.dict(os.environ, image_variables() if "docker " in block.text else {}):
                for words in labquota_commands(block.text):
                    parse(words)
            for program, *words in commands_in(block.text):
                if program == "make":
                    assert {word for word in words if "=" not in word} <= set(targets)
        elif block.language == "python":
            ast.parse(block.text)
        elif block.language == "json":
            json.loads(block.text)
        elif block.language == "toml" and block.mark != "not run":
            check_toml(block.text)


@pytest.mark.parametrize("page", MANUAL, ids=str)
def test_each_block_is_valid_and_accounted_for(page):
    check_blocks(page)


def written(folder, text):
    (folder / "page.md").write_text(text, encoding="utf-8")
    return Page(folder / "page.md")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```csv\na,b\n```", "neither run nor marked"),
        ("    labquota init x", "neither run nor marked"),
        ("<!-- not run: needs root -->\n\nText.\n\n```csv\na\n```", "neither run nor marked"),
        ("<!-- not run -->\n```sh\nls\n```", "no reason"),
        ("<!-- save as: rows.csv -->\n```csv\na\n```", "never used"),
        ("<!-- not run: needs root -->\n```sh\nsudo labquota init a --force\n```", "refuses"),
        ("```sh\nls # A remark.\nX=1 labquota run s.toml --pol race 2> log &\n```", "refuses"),
        ('```sh\nexport A="$(labquota start)"\n```', "refuses"),
        ("<!-- not run: takes hours -->\n```sh\nmake everything\n```", "everything"),
        ("```sh\nls && docker compose up\n```", "calls docker"),
        ("```sh\nlabquota serve study.toml\n```", "needs --port"),
        ("```sh\ncurl https://lab.example.org/health\n```", "would reach"),
        ("```toml\n[scheduler]\nwavs = 2\n```", "wavs"),
        ('```toml\nlab = { kind = "twin", nose = 1 }\n```', "nose"),
    ],
)
def test_a_faulty_block_is_noticed(text, complaint, tmp_path):
    with pytest.raises(Exception, match=complaint):
        check_blocks(written(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\ncat absent.csv | head\necho on\n```", "status 1"),
        ("```python\nraise SystemExit(3)\n```\n```sh\nls\n```", "status 3"),
        ("```sh\necho 4 of 5\n```\n<!-- output -->\n```text\n5 ... 5\n```", "is not in"),
    ],
)
def test_a_page_that_does_not_work_fails(text, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        follow(written(tmp_path, text), tmp_path)
