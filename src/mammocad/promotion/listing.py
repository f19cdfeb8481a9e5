"""Versions and metrics, as the command line shows them."""

from dataclasses import asdict
from typing import Any

from mammocad.core.settings.evaluate import HEADLINES
from mammocad.promotion.verdict_text import aligned
from mammocad.registry.registered_model import RegisteredModel, Version


def describe_registered(registered: RegisteredModel) -> dict[str, Any]:
    """The model's versions and history, as `mammocad versions --json` prints them."""
    versions = [_describe_version(registered, version) for version in registered.versions.values()]
    return {"model": registered.model, "versions": versions, "history": [asdict(event) for event in registered.history]}


def _describe_version(registered: RegisteredModel, version: Version) -> dict[str, Any]:
    return {
        "version": version.number,
        "aliases": sorted(alias for alias, number in registered.aliases.items() if number == version.number),
        "synthetic": version.synthetic,
        **{tag: version.tags.get(tag, "") for tag in ("datasets", "commit", "data_hash", "content_hash", "verdict")},
        "metrics": {
            f"{dataset}/{name}": values[name]
            for dataset, values in version.metrics.items()
            for name in HEADLINES
            if name in values
        },
        "settings": version.settings,
    }


def versions_text(described: dict[str, Any]) -> str:
    """Settings are shown as changes from the version before."""
    lines, before = [], None
    for version in described["versions"]:
        settings = version["settings"]
        changes = [f"{key}={value}" for key, value in settings.items() if before and before.get(key) != value]
        unchanged = "as the version before" if before else f"{len(settings)} values, listed by --json"
        facts = [
            ("data", version["datasets"] + (" (synthetic)" if version["synthetic"] else "")),
            ("data hash", version["data_hash"]),
            ("commit", version["commit"]),
            ("settings", ", ".join(changes) or unchanged),
            ("metrics", ", ".join(f"{name} {value:.3f}" for name, value in version["metrics"].items())),
            ("verdict", version["verdict"]),
        ]
        lines.append(
            " ".join([f"{described['model']} version {version['version']}", *(f"@{a}" for a in version["aliases"])])
        )
        lines += [f"  {line}" for line in aligned(facts)]
        before = settings
    events = [
        (event["time"][:19], f"version {event['version']}", event["action"], event["reason"])
        for event in described["history"]
    ]
    return "\n".join([*lines, f"{described['model']} champions (UTC)", *(f"  {line}" for line in aligned(events))])
