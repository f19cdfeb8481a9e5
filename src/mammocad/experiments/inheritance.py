"""The settings of a model that continues another."""

from typing import TypeVar

from mammocad.core.errors import UserError
from mammocad.core.settings.base import Section
from mammocad.core.settings.editing import by_dotted_key, overridden
from mammocad.core.workspace import Parent
from mammocad.models.family import FineTuning

S = TypeVar("S", bound=Section)


def inherited(settings: S, parent: Parent, rules: FineTuning) -> S:
    """`settings`, with the parent's values where `rules` says so and the user has chosen none.

    A key that the parent's release did not log keeps today's value. Raises `UserError` for another architecture.
    """
    chosen = by_dotted_key(settings.model_dump(mode="json", exclude_defaults=True))
    logged = {key: value for key, value in by_dotted_key(parent.settings).items() if value is not None}
    for key in rules.architecture:
        if key in chosen and key in logged and chosen[key] != logged[key]:
            raise UserError(
                f"params.yaml: {key} is {chosen[key]}, but {parent.name} has {logged[key]}; "
                "leave that setting out, or set start_from to none"
            )
    prefixes = tuple(f"{key}." for key in (*rules.architecture, *rules.inherited))
    taken = {key: value for key, value in logged.items() if f"{key}.".startswith(prefixes) and key not in chosen}
    return overridden(settings, taken | {"start_from": parent.name})
