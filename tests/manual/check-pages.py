# SPDX-License-Identifier: Apache-2.0

"""Checks the manual's code blocks and links, and prints one line for each fault.

A block must name its language, which for a program's output is `text`, and be an excerpt of one
file that a test runs. Its parts, which blank lines separate, may lie apart there. Comments and
white space do not count. Exempt are a block that follows a comment which says why it is not run,
and the generated reference, whose blocks are the headers' declarations.

A link must lead to a file, and to a heading of that file if it names one.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

C_FILES = [
    "doc/examples/first.c",
    "doc/examples/fifo/*.c",
    "doc/examples/tutorial/*.[ch]",
    "tests/manual/**/*.c",
    "tests/mpi/manual/*.c",
]
CPP_FILES = ["tests/manual/*.cc", "tests/mpi/manual/*.cc"]
SHELL_FILES = ["tests/manual/test-shell.sh", "tests/mpi/manual/*.sh"]
TESTED_FILES = {
    "c": C_FILES,
    "cpp": CPP_FILES,
    "python": ["tests/python/test_manual.py"],
    "meson": ["tests/manual/mine/meson.build"],
    "sh": SHELL_FILES,
    "text": [*SHELL_FILES, *C_FILES, *CPP_FILES],
}

BLOCK = re.compile(
    r"(?P<excuse>^<!-- Not run by the manual's tests: .+ -->\n)?"
    r"^```(?P<language>\w*)\n(?P<code>(?s:.*?))^```$",
    re.M,
)
STRAY_BLOCK = re.compile(r"^[ \t>]*(```|~~~)|(?<=\n\n)( {4}|\t)", re.M)
LINK = re.compile(r"`[^`\n]*`|\]\((?P<target>[^)\s]*)\)")
C_COMMENT = re.compile(r"/\*(?s:.*?)\*/|(?<!:)//.*")
HASH_COMMENT = re.compile(r"(?<!\S)#.*")


def find_line(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def split_into_parts(code: str, language: str) -> list[str]:
    code = (C_COMMENT if language in ("c", "cpp") else HASH_COMMENT).sub("", code)
    # Adjacent string literals are joined, as the compiler does.
    return ["".join(part.split()).replace('""', "") for part in code.split("\n\n")]


@cache
def read_tested_files(root: Path, language: str) -> list[str]:
    paths = [path for pattern in TESTED_FILES.get(language, []) for path in root.glob(pattern)]
    return ["".join(split_into_parts(path.read_text("utf-8"), language)) for path in paths]


def check_code(root: Path, page: Path) -> Iterator[tuple[int, str]]:
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block["excuse"]:
            continue
        language = block["language"]
        parts = split_into_parts(block["code"], language)
        if language not in TESTED_FILES:
            yield find_line(block), f"this block must name one of {', '.join(TESTED_FILES)}"
        elif not any(all(p in code for p in parts) for code in read_tested_files(root, language)):
            yield (
                find_line(block),
                f"this block is no excerpt of {', '.join(TESTED_FILES[language])}",
            )
    if stray := STRAY_BLOCK.search(read_prose(page)):
        yield find_line(stray), "a block must have ``` and its language at the start of a line"


def read_prose(page: Path) -> str:
    return BLOCK.sub(lambda block: "\n" * block[0].count("\n"), page.read_text("utf-8"))


@cache
def list_anchors(page: Path) -> set[str]:
    """As GitHub makes them, with a number after one that is taken."""
    anchors: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", read_prose(page), re.M):
        words = re.sub(r"\]\(.*?\)|[^\w\- ]", "", heading.lower()).replace(" ", "-")
        names = (f"{words}-{n}" if n else words for n in range(len(anchors) + 1))
        anchors.add(next(name for name in names if name not in anchors))
    return anchors


def check_links(page: Path) -> Iterator[tuple[int, str]]:
    for link in LINK.finditer(read_prose(page)):
        if link["target"] is None or "://" in link["target"]:
            continue
        file, _, anchor = link["target"].partition("#")
        target = page.parent / file if file else page
        if not target.exists():
            yield find_line(link), f"there is no file {file}"
        elif anchor and (target.suffix != ".md" or anchor not in list_anchors(target)):
            yield find_line(link), f"there is no heading {link['target']}"


def check(root: Path) -> Iterator[str]:
    for page in [root / "README.md", *sorted(root.glob("doc/**/*.md"))]:
        faults = list(check_links(page))
        if page.parent != root / "doc/reference":
            faults += check_code(root, page)
        for line, fault in sorted(faults):
            yield f"{page.relative_to(root)}:{line}: {fault}"


if __name__ == "__main__":
    sys.exit("\n".join(check(Path(sys.argv[1]))) or 0)
