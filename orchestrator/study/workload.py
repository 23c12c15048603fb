"""The Raw NASA Task Load Index (Hart and Staveland, 1988): six scales from 0 to 100, with equal weights."""

from collections.abc import Mapping
from statistics import fmean

USUAL = "0 is very low, 100 is very high"
SCALES = {
    "mental_demand": f"How much thinking, deciding, remembering and searching did the tasks take? {USUAL}",
    "physical_demand": f"How much physical activity did they take? {USUAL}",
    "temporal_demand": f"How much time pressure did you feel? {USUAL}",
    "performance": "How well did you do what was asked? Mind the direction: 0 is perfect, 100 is failure",
    "effort": f"How hard did you have to work to do as well as you did? {USUAL}",
    "frustration": f"How discouraged, irritated or stressed were you? {USUAL}",
}


def raw_tlx(ratings: Mapping[str, int | None]) -> float | None:
    """None unless every scale was answered."""
    given = [rating for scale in SCALES if (rating := ratings.get(scale)) is not None]
    return fmean(given) if len(given) == len(SCALES) else None
