"""The result of `replay`, for people. The terminal and the report show the same tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cranesched.cli import output
from cranesched.simulate.replay_figures import UNITS, Figures, Spread, Summary
from cranesched.sources.replaying import ReplayResult

_MAX_REASONS = 10
_FIGURES = (
    "Jobs",
    "Finished",
    "Mean wait",
    "Median",
    "p95",
    "Longest",
    "Slowdown",
    "Utilisation",
    "Evictions",
)


class Table(NamedTuple):
    """A table of text."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def print_tables(results: Sequence[ReplayResult]) -> None:
    # The overall figures come last, where they stay in view.
    overall, *others = tables(results)
    for table in others:
        output.print_table([name.upper().replace(" ", "-") for name in table.header], table.rows)
        print()
    output.print_table(overall.header, overall.rows)


def tables(results: Sequence[ReplayResult]) -> Iterator[Table]:
    columns = [_overall(result.summary) for result in results]
    labels = max(columns, key=len)
    rows = [(label, *(column.get(label, "-") for column in columns)) for label in labels]
    yield Table("Overall", ("Configuration", *(result.config for result in results)), rows)
    yield _breakdown("By team", "Team", results, lambda summary: summary.by_team)
    unit = UNITS[results[0].summary.resource][0]
    yield _breakdown("By size", unit, results, lambda summary: summary.by_size)
    is_comparison = len(results) > 1
    stuck = [(*[one.config] * is_comparison, *row) for one in results for row in _unfinished(one)]
    if stuck:
        header = (*["Config"] * is_comparison, "Unfinished", "First", "Reason")
        yield Table("Jobs that never finished", header, stuck)


def duration(seconds: float) -> str:
    for unit, size_s, below_s in (("s", 1, 120), ("m", 60, 7200), ("h", 3600, 360_000 * 5)):
        if seconds < below_s:
            return f"{seconds / size_s:.1f}".removesuffix(".0") + unit
    return f"{seconds / 86400:.1f}".removesuffix(".0") + "d"


def _durations(spread: Spread | None) -> list[str]:
    return [*map(duration, spread)] if spread else ["-"] * len(Spread._fields)


def _cells(figures: Figures) -> list[str]:
    slowdown = "-" if figures.bounded_slowdown is None else f"{figures.bounded_slowdown:.2f}"
    counts = str(figures.jobs), str(figures.finished)
    return [
        *counts,
        *_durations(figures.wait),
        slowdown,
        f"{figures.utilisation:.1%}",
        str(figures.evictions),
    ]


def _overall(summary: Summary) -> dict[str, str]:
    jobs, finished, mean, median, p95, longest, slowdown, _, evictions = _cells(summary.overall)
    estimates = summary.estimates
    rows = {
        "Jobs finished": f"{finished} of {jobs}",
        "Time to the last end": duration(summary.last_s - summary.first_s),
        "Mean wait": mean,
        "Median wait": median,
        "95th percentile of waits": p95,
        "Longest wait": longest,
        "Bounded slowdown": slowdown,
        **{f"Utilisation of {name}": f"{part:.1%}" for name, part in summary.utilisation_by_resource.items()},
        "Evictions": evictions,
        "Capacity lost to evictions": f"{summary.lost:.1%}",
        "Jobs with a reserved start": str(estimates.reserved),
    }
    if error := estimates.error:
        latest = f", by up to {duration(estimates.latest_by_s)}" * bool(estimates.late)
        rows["Started later than reserved"] = f"{estimates.late}{latest}"
        rows["Error of reserved starts"] = f"median {duration(error.median)}, p95 {duration(error.p95)}"
    return rows


def _breakdown(
    title: str, key: str, results: Sequence[ReplayResult], groups: Callable[[Summary], Mapping[str, Figures]]
) -> Table:
    """In a comparison, each group has a row for each configuration."""
    is_comparison = len(results) > 1
    rows = [
        (name, *[result.config] * is_comparison, *_cells(figures))
        for name in dict.fromkeys(name for result in results for name in groups(result.summary))
        for result in results
        if (figures := groups(result.summary).get(name))
    ]
    return Table(title, (key, *["Config"] * is_comparison, *_FIGURES), rows)


def _unfinished(result: ReplayResult) -> list[tuple[str, str, str]]:
    """How many jobs have each reason, and the first of them."""
    names: dict[str, list[str]] = defaultdict(list)
    for outcome in result.outcomes:
        if outcome.reason:
            names[outcome.reason].append(outcome.job.name)
    ranked = sorted(names.items(), key=lambda item: -len(item[1]))
    rows = [(str(len(jobs)), jobs[0], reason) for reason, jobs in ranked[:_MAX_REASONS]]
    if rest := [name for _, jobs in ranked[_MAX_REASONS:] for name in jobs]:
        rows.append((str(len(rest)), rest[0], "other reasons, which -o json lists"))
    return rows
