"""The manual's pipeline and its table of keys fit the decorator."""

import inspect
import re
from pathlib import Path

from fairsync_cobald import FairsyncLimiter

PAGE = (Path(__file__).parents[3] / "docs/reference/cobald.md").read_text()
SIGNATURE = inspect.signature(FairsyncLimiter.__init__)


def test_the_pipeline_gives_what_the_decorator_takes() -> None:
    entry = PAGE.split("- !FairsyncLimiter\n")[1].split("  - !")[0]
    SIGNATURE.bind("self", "target", **dict(re.findall(r"(\w+): (.+)", entry)))


def test_the_table_has_every_key_and_no_other() -> None:
    table = PAGE.split("| Key |")[1].split("\n\n")[0]
    keys = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]*", table, re.MULTILINE)))
    assert set(keys) == set(SIGNATURE.parameters) - {"self", "target"}
