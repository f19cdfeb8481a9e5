"""Which finding hits which lesion in one image."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import shapely

from mammocad.core.records import Finding, FindingKind, Lesion, Outcome, Polygon
from mammocad.datasets.marks.shapes import SPECK_MM

RIM_MM = 2.0
"""Outlines are drawn through a cluster's outermost specks, so one this near still belongs to it."""
POINT_REACH_MM = 5.0
"""How near to a point or speck a finding must be. Specks whose reaches touch are one cluster."""


@dataclass(frozen=True, slots=True)
class Target:
    """What a finding can hit, in file pixels. `outlined` regions follow the lesion's edge; the rest only enclose it."""

    kind: FindingKind
    region: shapely.Geometry
    outlined: bool
    malignant: bool | None = None

    def diameter_mm(self, pixel_mm: float) -> float:
        """Of the disc with the same area."""
        return 2 * math.sqrt(self.region.area / math.pi) * pixel_mm


HitRule = Callable[[Finding, Target], float | None]
"""How well a finding fits a target (more is better), or None if it is no hit."""


@dataclass(frozen=True, slots=True)
class Matches:
    """`pairs` holds each target with the finding that hit it, or None for a miss."""

    pairs: tuple[tuple[Target, Finding | None], ...]
    false_positives: tuple[Finding, ...]


def region_of(outline: Polygon) -> shapely.Geometry:
    """Traced and drawn outlines may cross themselves, or have no area at all."""
    if len(outline) < 3:
        return shapely.MultiPoint(outline)
    return shapely.make_valid(shapely.polygons(outline), method="structure")


def dice(outline: Polygon, region: shapely.Geometry) -> float:
    """2 |A ∩ B| / (|A| + |B|), on exact areas."""
    other = region_of(outline)
    shared = other.intersection(region).area
    return 2 * shared / (other.area + region.area) if shared else 0.0


def overlap_rule(min_dice: float) -> HitRule:
    """An outlined mass is hit by Dice, a circle or box by the centre of the finding's box, a cluster by either."""

    def fit(finding: Finding, target: Target) -> float | None:
        x0, y0, x1, y1 = finding.box
        left, top, right, bottom = target.region.bounds
        if x1 < left or x0 > right or y1 < top or y0 > bottom:
            return None
        overlap = dice(finding.outline, target.region)
        by_dice = target.outlined and overlap >= min_dice
        centre_counts = not target.outlined or target.kind == "calcification"
        by_centre = centre_counts and shapely.intersects_xy(target.region, (x0 + x1) / 2, (y0 + y1) / 2)
        return overlap if by_dice or by_centre else None

    return fit


def targets_of(lesions: Sequence[Lesion], kind: FindingKind, pixel_mm: float) -> tuple[Target, ...]:
    """One target a lesion, but one for each cluster of single calcifications, and none for those in a marked one."""
    reach = POINT_REACH_MM / pixel_mm
    targets, specks = [], []
    for lesion in lesions:
        region = region_of(lesion.outline)
        x0, y0, x1, y1 = lesion.box
        if kind == "calcification" and (lesion.shape == "point" or max(x1 - x0, y1 - y0) * pixel_mm < SPECK_MM):
            specks.append(region if region.area else shapely.MultiPoint(lesion.outline))
        elif lesion.shape == "point" or not region.area:
            targets.append(Target(kind, region.buffer(reach), False, lesion.malignant))
        else:
            targets.append(Target(kind, region, lesion.shape == "outline", lesion.malignant))
    marked = shapely.union_all([target.region for target in targets]) if specks else None
    if loose := [speck.buffer(reach) for speck in specks if not shapely.dwithin(speck, marked, RIM_MM / pixel_mm)]:
        clusters = shapely.get_parts(shapely.union_all(loose))
        targets += [Target(kind, cluster.convex_hull, outlined=False) for cluster in clusters]
    return tuple(targets)


def match(outcome: Outcome, kind: FindingKind, rule: HitRule) -> Matches:
    """One to one, best score first: each finding takes the free target that it fits best, or is a false positive."""
    targets = targets_of(outcome.case.lesions_of(kind), kind, outcome.pixel_mm)
    found_by: list[Finding | None] = [None] * len(targets)
    false_positives = []
    findings = (finding for finding in outcome.prediction.findings if finding.kind == kind)
    for finding in sorted(findings, key=lambda finding: (-finding.score, finding.outline)):
        fits = {
            index: fit
            for index, target in enumerate(targets)
            if found_by[index] is None and (fit := rule(finding, target)) is not None
        }
        if fits:
            found_by[max(fits, key=fits.__getitem__)] = finding
        else:
            false_positives.append(finding)
    return Matches(tuple(zip(targets, found_by, strict=True)), tuple(false_positives))
