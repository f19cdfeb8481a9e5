"""A writable copy of a model's code, so that what Python and Numba compile is kept, and never in the model's folder."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from mammocad.core.storage import atomic, digest, file_digest


def cached_copy(code: Path) -> Path:
    """The folder to import a logged package from. It is named by content, so models with the same code share it."""
    files = sorted(path.relative_to(code) for path in code.rglob("*.py"))
    content = digest(code.name, *(f"{file.as_posix()} {file_digest(code / file)}" for file in files))
    for home in (_users_cache, _users_temporary_folder):
        with suppress(OSError, RuntimeError):
            return _copied(code, files, home() / content)
    scratch = tempfile.mkdtemp(prefix="mammocad-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return _copied(code, files, Path(scratch, content))


def _users_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "mammocad" / "code"


def _users_temporary_folder() -> Path:
    """Code is run from it and its name can be guessed, so it must be this user's alone."""
    folder = Path(tempfile.gettempdir(), f"mammocad-code-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
        raise PermissionError(folder)
    return folder


def _copied(code: Path, files: list[Path], copy: Path) -> Path:
    """Files appear whole and are never rewritten, since Numba compiles again when a file's time changes."""
    for file in files:
        if not (target := copy / file).is_file():
            with atomic(target) as partial:
                shutil.copyfile(code / file, partial)
    if not os.access(copy, os.W_OK):
        raise PermissionError(copy)
    return copy
