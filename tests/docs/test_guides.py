"""Follows every guide, and any other page that has commands, as a reader would."""

import pytest

from tests.docs.pages import MANUAL
from tests.docs.running import follow


@pytest.mark.release
@pytest.mark.parametrize(
    "page", [page for page in MANUAL if any(block.runs for block in page.blocks)], ids=str
)
def test_a_page_works_as_written(page, tmp_path):
    follow(page, tmp_path)
