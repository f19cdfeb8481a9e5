"""Made-up truths and predictions."""

import numpy as np

from mammocad.core.records import Case, Finding, Lesion, Outcome, Prediction
from mammocad.core.storage import digest


def square(x, y, side=20):
    return (x, y), (x + side, y), (x + side, y + side), (x, y + side)


def mass(x, y, side=20, shape="outline"):
    return Lesion("mass", shape, square(x, y, side))


def finding(score, x, y, side=20, kind="mass"):
    return Finding(kind, score, square(x, y, side))


def outcome(image, lesions=(), findings=(), *, score=0.5, fold=0, pixel_mm=1.0, **case):
    """An image that is its own patient, with its masses marked, unless `case` says otherwise."""
    image = str(image)
    fields = {"dataset": "set", "patient": image, "malignant": bool(lesions), "annotated": ("mass",)} | case
    content = digest(fields["dataset"], image)
    truth = Case(image=image, path=f"{image}.png", lesions=tuple(lesions), content=content, **fields)
    return Outcome(truth, Prediction(score, tuple(findings)), pixel_mm, fold)


def study(patients, *, skill=1.5, seed=0, false_positives=3, dataset="set"):
    """Four views a patient. The truth is the same for every `skill` and `seed`; scores are rounded to make ties."""
    truth, model = np.random.default_rng(99), np.random.default_rng(seed)

    def drawn(shift):
        return round(float(1 / (1 + np.exp(1 - model.normal(shift)))), 2)

    outcomes = []
    for patient in range(patients):
        density = "ABCD"[truth.integers(4)]
        for side in "LR":
            malignant, size = bool(truth.random() < 0.3), int(truth.integers(6, 36))
            for view in ("CC", "MLO"):
                findings = [finding(drawn(0), 60 + 25 * n, 100) for n in range(model.integers(false_positives + 1))]
                if malignant and model.random() < 0.85:
                    findings.append(finding(drawn(skill), 11, 11, size))
                findings.sort(key=lambda each: -each.score)
                case = {"patient": f"p{patient}", "laterality": side, "view": view, "density": density}
                outcomes.append(
                    outcome(
                        f"p{patient}-{side}-{view}",
                        [mass(10, 10, size)] if malignant else [],
                        findings,
                        score=drawn(skill * malignant),
                        fold=patient % 5,
                        dataset=dataset,
                        **case,
                    )
                )
    return outcomes
