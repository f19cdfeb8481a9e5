"""Which image of a data set a row of someone else's table means."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from mammocad.core.grouping import grouped
from mammocad.core.records import Case
from mammocad.datasets.tables.cells import identifier
from mammocad.imaging.formats.source import IMAGE_ENDINGS

Parts = tuple[str, ...]


def image_name(case: Case) -> str:
    """What its data set calls the image. An imported file is stored under its hash, so then only its id says that."""
    return case.image if case.content and case.content in case.path else case.path


class ImageNames:
    """Finds cases by path, id or file name. `given` are all the names that the table has."""

    def __init__(self, cases: Sequence[Case], given: Iterable[str]) -> None:
        self._cases = cases
        self._by_content = grouped(range(len(cases)), lambda index: cases[index].content)
        self._whole: defaultdict[Parts, set[int]] = defaultdict(set)
        self._tails: defaultdict[Parts, set[int]] = defaultdict(set)
        for index, case in enumerate(cases):
            for parts in {*_spellings(case.path), *_spellings(case.image)}:
                self._whole[parts].add(index)
                for start in range(len(parts)):
                    self._tails[parts[start:]].add(index)
        self._file_names = Counter(_spellings(name)[-1][-1] for name in set(given))

    def find(self, name: str, dataset: str = "", content: str = "") -> list[int]:
        """The positions of the cases that fit best: one, none, or several if the name is ambiguous.

        A known SHA-256 as `content` outranks the name, and a `dataset` decides among equal names.
        """
        copies = set(self._by_content.get(content, ()) if content else ())
        found = next((fits for each in self._candidates(name) if (fits := each & copies if copies else each)), copies)
        return sorted({index for index in found if self._cases[index].dataset == dataset} or found)

    def _candidates(self, name: str) -> Iterator[set[int]]:
        """From the surest reading to the loosest."""
        spellings = _spellings(name)
        for parts in spellings:
            yield self._whole.get(parts, set())
            yield self._tails.get(parts, set())
            # The data set's path, inside a folder of the other machine.
            yield from (self._whole.get(parts[start:], set()) for start in range(1, len(parts)))
        # In other folders altogether, a file's name counts if neither side has it twice.
        stem = spellings[-1][-1:]
        if self._file_names[stem[0]] == 1 and len(alone := self._tails.get(stem, set())) == 1:
            yield alone


def _spellings(name: str) -> list[Parts]:
    """A name's folders and file: as written, in lower case, and then without the file's ending."""
    written = tuple(part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", name)) if part not in ("", "."))
    *folders, file = (part.casefold() for part in written or ("",))
    stem = next((file.removesuffix(ending) for ending in IMAGE_ENDINGS if file.endswith(ending)), identifier(file))
    return [written, (*folders, file), (*folders, stem)]
