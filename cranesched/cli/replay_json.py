"""The result of `replay`, for programs."""

import json
from collections.abc import Sequence
from typing import Any

from cranesched.simulate.jobs import JobOutcome
from cranesched.simulate.replay_figures import Figures, Spread, Summary
from cranesched.sources.replaying import ReplayResult


def as_json(results: Sequence[ReplayResult]) -> str:
    """A second run goes under `comparison`, so that the first reads as a single run does."""
    first, *others = (
        {"jobs": [*map(_job, one.outcomes)], "summary": _summary(one.config, one.summary)} for one in results
    )
    return json.dumps(first | {"comparison": others[0]} if others else first, indent=2)


def _time(seconds: float | None) -> float | None:
    return None if seconds is None else int(seconds) if seconds.is_integer() else round(seconds, 6)


def _job(outcome: JobOutcome) -> dict[str, Any]:
    return {
        "name": outcome.job.name,
        "submit": _time(outcome.job.submit_s),
        "start": _time(outcome.start_s),
        "end": _time(outcome.end_s),
        "nodes": outcome.nodes,
        "evictions": outcome.evictions,
        "team": outcome.team,
        "reservedStart": _time(outcome.reserved_start_s),
        "reason": outcome.reason,
    }


def _spread(spread: Spread | None) -> dict[str, float | None] | None:
    return {name: _time(value) for name, value in spread._asdict().items()} if spread else None


def _figures(figures: Figures) -> dict[str, Any]:
    return {
        "jobs": figures.jobs,
        "finished": figures.finished,
        "wait": _spread(figures.wait),
        "boundedSlowdown": figures.bounded_slowdown,
        "utilisation": figures.utilisation,
        "evictions": figures.evictions,
    }


def _summary(config: str, summary: Summary) -> dict[str, Any]:
    estimates = summary.estimates
    return {
        "config": config,
        **_figures(summary.overall),
        "elapsed": _time(summary.last_s - summary.first_s),
        "resource": summary.resource,
        "utilisationByResource": summary.utilisation_by_resource,
        "lostToEvictions": summary.lost,
        "estimates": {
            "reserved": estimates.reserved,
            "late": estimates.late,
            "latestBy": _time(estimates.latest_by_s),
            "error": _spread(estimates.error),
        },
        "byTeam": {team: _figures(figures) for team, figures in summary.by_team.items()},
        "bySize": {size: _figures(figures) for size, figures in summary.by_size.items()},
    }
