"""Keeps results that show patients out of git, and leaves the user's own files as git saw them."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from mammocad.core.errors import UserError

COMMENT = "# Written by mammocad: these results show patients."
UNFINISHED = ".partial-*"


def keep_out_of_git(folder: Path, patterns: Sequence[str], files: Sequence[Path]) -> None:
    """Make git ignore `patterns` (as in a .gitignore of `folder`), which cover the `files` about to be written there.

    A new folder gets a .gitignore of its own. For one in use, the rules go into the checkout's private list of
    exclusions, so that no tracked file changes, and into its .gitignore only if that is not enough.
    """
    folder.mkdir(parents=True, exist_ok=True)
    patterns, ignore_file = [*patterns, UNFINISHED], folder / ".gitignore"
    names = {file.relative_to(folder).as_posix() for file in files}
    if tracked := names.intersection(_git(folder, "ls-files", "-z").split("\0")):
        fix = "choose another folder, or untrack them with `git rm --cached`"
        raise UserError(
            f"{folder}: git tracks {len(tracked)} of the results to be written, such as {min(tracked)}; {fix}"
        )
    if not any(folder.iterdir()):
        _add_rules(ignore_file, [*patterns, "/.gitignore"])
    elif not (exclusions := _git(folder, "rev-parse", "--git-path", "info/exclude").removesuffix("\n")):
        _add_rules(ignore_file, patterns)  # It may become a checkout later.
    elif _exposed(folder, names):
        prefix = re.sub(r"[\\*?\[]", r"\\\g<0>", _git(folder, "rev-parse", "--show-prefix").removesuffix("\n"))
        rules = [f"/{prefix}{rule[1:]}" if rule.startswith("/") else f"/{prefix}**/{rule}" for rule in patterns]
        _add_rules(folder / exclusions, rules)
        if _exposed(folder, names):  # A rule such as !*.png outranks the private list.
            _add_rules(ignore_file, patterns)
        if exposed := _exposed(folder, names):
            raise UserError(
                f"{folder}: a .gitignore lets git see results such as {min(exposed)}; choose another folder"
            )


def _exposed(folder: Path, names: set[str]) -> set[str]:
    paths = "\0".join(f"./{name}" for name in names)  # Without ./ a leading colon would be git's own syntax.
    ignored = _git(folder, "check-ignore", "--no-index", "--stdin", "-z", given=paths).split("\0")
    return names - {path.removeprefix("./") for path in ignored}


def _add_rules(path: Path, rules: Sequence[str]) -> None:
    before = path.read_bytes() if path.exists() else b""
    lines = [os.fsencode(line) for line in (COMMENT, *rules)]
    if not set(lines) <= set(before.splitlines()):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" * bool(before) + b"\n".join(lines) + b"\n")


def _git(folder: Path, *arguments: str, given: str = "") -> str:
    """What git prints, which is nothing outside a checkout or on a machine without git."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, input=os.fsencode(given), capture_output=True)
    except FileNotFoundError:
        return ""
    return os.fsdecode(done.stdout)
