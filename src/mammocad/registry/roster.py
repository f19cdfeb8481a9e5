"""Whom a model trained on, kept as salted hashes."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammocad.core.records import Case
from mammocad.core.storage import digest


@dataclass(frozen=True, slots=True)
class Roster:
    salt: str
    datasets: tuple[str, ...]
    patient_of_file: dict[str, str]
    """From a training file's SHA-256 to its patient's pseudonym."""

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Roster":
        salt = secrets.token_hex(16)
        names = tuple(sorted({case.dataset for case in cases}))
        return cls(salt, names, {case.content: digest(salt, *case.patient_key) for case in cases})

    def pseudonymised(self, case: Case) -> Case:
        """The same truth and grouping, without the patient's id, the exam's date or the file's name."""
        return replace(
            case,
            patient=digest(self.salt, *case.patient_key),
            exam=digest(self.salt, *case.patient_key, case.exam),
            image=digest(self.salt, case.dataset, "image", case.image),
            path="",
        )

    def seen(self, cases: Sequence[Case]) -> set[tuple[str, str]]:
        """The keys of the patients among these cases whom the model trained on.

        A patient is known by any of her files, or by her id within a training set. A set under another name is that
        training set if both hold some file under the same id, so unrelated sets may share ids.
        """
        names = {case.dataset: {case.dataset} for case in cases}
        known_files = [case for case in cases if case.content in self.patient_of_file]
        for case in known_files:
            owner = self.patient_of_file[case.content]
            names[case.dataset] |= {name for name in self.datasets if digest(self.salt, name, case.patient) == owner}
        patients = set(self.patient_of_file.values())
        return {case.patient_key for case in known_files} | {
            case.patient_key
            for case in cases
            if any(digest(self.salt, name, case.patient) in patients for name in names[case.dataset])
        }
