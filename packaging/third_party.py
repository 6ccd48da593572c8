#!/usr/bin/env python3
"""Prints the licences of the crates that fairsync is built from, and of the C code in them."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NOTICE = re.compile(r"(licen[cs]e|copying|copyright|notice)", re.IGNORECASE)
HEAD = """\
fairsync is built from these crates. Their licence texts follow the list.
A statically linked fairsync also holds the GNU C Library (LGPL-2.1-or-later), zlib (Zlib), and
GCC's runtime (GPL-3.0-or-later WITH GCC-exception-3.1), from the system that built it.
"""


def cargo(*arguments: str) -> str:
    command = ["cargo", *arguments, "--locked", "--quiet"]
    return subprocess.check_output(command, cwd=Path(__file__).parent, encoding="utf-8")


def notices(crate: Path) -> list[Path]:
    """Bundled C libraries keep theirs one level down."""
    files = sorted([*crate.glob("*"), *crate.glob("*/*")])
    return [
        f for f in files if NOTICE.match(f.name) and f.is_file() and f.suffix != ".rs"
    ]


def main() -> None:
    tree = cargo("tree", "--package=fairsync", "--edges=normal,build", "--prefix=none")
    used = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(
        cargo("metadata", "--format-version=1", "--filter-platform=host-tuple")
    )
    lines = [HEAD]
    holders: dict[str, list[str]] = defaultdict(list)
    for crate in metadata["packages"]:
        if (
            crate["source"] is None
            or (crate["name"], "v" + crate["version"]) not in used
        ):
            continue
        lines.append(
            f"{crate['name']} {crate['version']}: {crate['license'] or 'see below'}"
        )
        directory = Path(crate["manifest_path"]).parent
        for file in notices(directory):
            text = file.read_text(encoding="utf-8", errors="replace").strip()
            holders[text].append(f"{crate['name']}/{file.relative_to(directory)}")
    for text, files in holders.items():
        lines += ["", "=" * 80, *files, "", text]
    sys.stdout.buffer.write(("\n".join(lines) + "\n").encode())


if __name__ == "__main__":
    main()
