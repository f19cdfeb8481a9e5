"""Whom a model trained on, in a form that can be logged: it gives away no id, even to someone who guesses."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field
from scipy.special import bdtrc

from mammocad.core.grouping import grouped
from mammocad.core.records import Case, PatientKey
from mammocad.core.storage import digest
from mammocad.datasets.patients.clues import COUNTED, EDITIONS, FILE, LONG, PERSON, SHORT, STUDY, clue, kind_of
from mammocad.datasets.patients.identity import COUNTING
from mammocad.datasets.patients.sketch_hashes import recognised_by_hash, sketch_hashes
from mammocad.datasets.patients.sketches import recognised

LISTED = "listed"
TAGGED = (STUDY, PERSON, LONG, SHORT, *EDITIONS)
CROWD = 64
"""One in this many of all possible ids fits the tags. So no guess is confirmed, but a cohort stands out."""
CHANCE = 1e-6


@dataclass(frozen=True, slots=True)
class TrainingPatients:
    """Recognises a model's training patients among other cases. It is logged with the model."""

    salt: str
    datasets: tuple[str, ...]
    patient_of_file: dict[str, str]
    """From a training file's SHA-256 to its patient's pseudonym."""
    sketches: tuple[str, ...] = ()
    tags: tuple[int, ...] = ()
    """Hashes of the patients' clues, cut so short that each fits countless others."""
    tag_range: int = 1
    editions: tuple[str, ...] = ()
    """Of DDSM."""
    sketch_hashes: tuple[str, ...] = ()
    """In a published model, these stand for the sketches."""
    public_clues: tuple[str, ...] = ()
    """In a published model, the clues of DDSM's numbers, whole: they are public, and one is then enough."""
    inherited: tuple["TrainingPatients", ...] = ()
    """Those of the models that this one continues."""
    secret: Annotated[str, Field(exclude=True)] = ""
    """Makes the pseudonyms, and is never written. In lists without tags the salt made them."""

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "TrainingPatients":
        """`cases` are the training cases: identified, and with their sketches."""
        clues = {clue for case in cases for clue in _tagged(case)}
        trained_on = cls(
            salt=secrets.token_hex(16),
            datasets=tuple(sorted({case.dataset for case in cases})),
            patient_of_file={},
            sketches=tuple(sorted({case.sketch for case in cases} - {""})),
            tag_range=CROWD * max(len(clues), 1),
            editions=tuple(sorted(set(map(kind_of, clues)).intersection(EDITIONS))),
            secret=secrets.token_hex(16),
        )
        files = {case.content: trained_on._pseudonym(*case.patient_key) for case in cases}
        return replace(
            trained_on,
            patient_of_file=dict(sorted(files.items())),
            tags=tuple(sorted(set(map(trained_on._tag, clues)))),
        )

    @classmethod
    def published(cls, cases: Sequence[Case]) -> "TrainingPatients":
        """As `of`, for a model of public data that anyone may get. It holds nothing that is like a picture."""
        private = cls.of(cases)
        hashes = tuple(sorted(sketch_hashes(private.sketches)))
        numbers = tuple(sorted({clue for case in cases for clue in case.clues if kind_of(clue) in EDITIONS}))
        return replace(private, sketches=(), sketch_hashes=hashes, public_clues=numbers)

    def inheriting(self, parent: "TrainingPatients") -> "TrainingPatients":
        """With a parent's training patients, who count as this model's own."""
        editions = tuple(sorted({*self.editions, *parent.editions}))
        return replace(self, inherited=(*self.inherited, parent), editions=editions)

    def pseudonymised(self, case: Case) -> Case:
        """The same truth and grouping, without the patient's id, the exam's date, the file's name or its header."""
        patient = self._pseudonym(*case.patient_key)
        return replace(
            case,
            patient=patient,
            exam=self._pseudonym(case.dataset, case.patient, case.exam),
            image=self._pseudonym(case.dataset, "image", case.image),
            path="",
            header=None,
            hidden=(),
            links=(),
            attributes=(),
            header_attributes=None,
            clues=(),
            woman=case.woman and (case.woman[0], patient),
            namesake=None,
            sketch="",
        )

    def seen(self, cases: Sequence[Case]) -> set[PatientKey]:
        """The keys of the patients among these identified cases whom the model trained on.

        A patient is known by any of her pictures, or by her ids together with enough others. Give the study's own
        cases as well, and she is known through them by all that `datasets.patients.identity` goes by.
        """
        certain = {clue(FILE, content) for content in self.patient_of_file}.union(self.public_clues)
        known = [case for case in cases if case.content in self.patient_of_file or certain.intersection(case.clues)]
        sketched = [case for case in cases if case.sketch]
        sketches = [case.sketch for case in sketched]
        alike = recognised(sketches, self.sketches) | recognised_by_hash(sketches, self.sketch_hashes)
        known += [sketched[index] for index in alike]
        # Where a set's training files are at hand its ids need no guessing, and tags would only add chance hits.
        at_hand = self.patient_of_file.keys() <= {case.content for case in cases}
        tagged = [] if at_hand else self._by_tags(cases, {case.patient_key for case in known})
        own = {case.patient_key for case in (*known, *self._by_pseudonym(cases), *tagged)}
        return own.union(*(parent.seen(cases) for parent in self.inherited))

    def _pseudonym(self, *ids: str) -> str:
        return digest(self.secret or self.salt, *ids)

    def _tag(self, clue: str) -> int:
        return int(digest(self.salt, clue), 16) % self.tag_range

    def _by_pseudonym(self, cases: Sequence[Case]) -> list[Case]:
        """A set under another name is a training set if both hold some file under the same id."""
        names = {case.dataset: {case.dataset} for case in cases}
        for case in cases:
            if owner := self.patient_of_file.get(case.content):
                names[case.dataset] |= {name for name in self.datasets if self._pseudonym(name, case.patient) == owner}
        patients = set(self.patient_of_file.values())
        return [
            case
            for case in cases
            if any(self._pseudonym(name, case.patient) in patients for name in names[case.dataset])
        ]

    def _by_tags(self, cases: Sequence[Case], known: set[PatientKey]) -> list[Case]:
        """The cases whose clues fit, for each kind of clue of which more fit than chance allows."""
        tags, found = set(self.tags), []
        for rows in grouped(cases, lambda case: case.dataset).values():
            counting = len({clue for case in rows for clue in case.clues if kind_of(clue) == COUNTED}) >= COUNTING
            renamed = self.datasets if any(case.patient_key in known for case in rows) else ()
            held = [(clue, case) for case in rows for clue in _tagged(case, renamed)]
            for kind, pairs in grouped(held, lambda pair: kind_of(pair[0])).items():
                clues = {clue for clue, _ in pairs}
                hits = {clue for clue in clues if self._tag(clue) in tags}
                if hits and bdtrc(len(hits) - 1, len(clues), 1 / CROWD) < CHANCE and not (counting and kind == SHORT):
                    found += [case for clue, case in pairs if clue in hits]
        return found


def _tagged(case: Case, other_names: Iterable[str] = ()) -> set[str]:
    listed = {clue(LISTED, name, case.patient) for name in (case.dataset, *other_names)}
    return listed | {clue for clue in case.clues if kind_of(clue) in TAGGED}
