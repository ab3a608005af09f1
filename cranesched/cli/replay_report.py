"""The result of `replay`, as one HTML page that loads nothing else."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

import numpy as np

from cranesched.cli.output import printable
from cranesched.cli.replay_charts import Band, small_chart, stacked_chart
from cranesched.cli.replay_tables import duration, tables
from cranesched.simulate.replay_figures import UNITS
from cranesched.simulate.replay_timeline import Series, Timeline, timelines
from cranesched.sources.replaying import ReplayResult

_INTERVALS, _SMALL_INTERVALS, _MAX_SMALL_CHARTS = 500, 100, 200
# Paul Tol's "muted" scheme, which stays distinct for colour-blind readers.
_COLOURS = ("#332288", "#88ccee", "#cc6677", "#ddcc77", "#117733", "#aa4499", "#44aa99", "#882255", "#999933")
_GREY = "#bbbbbb"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 1100px;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
p { color: #57606a } figure { margin: 1rem 0 } figcaption { font-weight: 600 }
svg { display: block; width: 100% } svg text { font-size: 12px; fill: #57606a }
.grid { stroke: #e4e7eb } .tick { stroke: #57606a } .capacity { stroke: #1c2128; stroke-dasharray: 5 4 }
.small { height: 32px; min-width: 150px; background: #f6f8fa }
.legend { display: flex; flex-wrap: wrap; gap: .25rem 1.25rem; padding: 0; list-style: none }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .4em }
.scrolls { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid #e4e7eb; text-align: left;
  overflow-wrap: normal }
"""


def as_html(trace_name: str, results: Sequence[ReplayResult], notes: Sequence[str]) -> str:
    overall, *others = (
        f"<h2>{title}</h2>{_table(header, ([*map(_text, row)] for row in rows))}"
        for title, header, rows in tables(results)
    )
    title = _text(f"Replay of {trace_name}")
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        *(f"<p>Note: {_text(note)}</p>" for note in notes),
        overall,
        *_charts(results),
        *others,
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _text(text: str) -> str:
    return escape(printable(text))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""
    head = "".join(f"<th>{_text(name)}</th>" for name in header)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="scrolls"><table><tr>{head}</tr>\n{body}</table></div>'


def _charts(results: Sequence[ReplayResult]) -> Iterator[str]:
    """The runs of a comparison share their axes and colours."""
    summary = results[0].summary
    span_s = max(1.0, *(result.summary.last_s - summary.first_s for result in results))
    edges_s = summary.first_s + np.linspace(0, span_s, _INTERVALS + 1)
    runs = [timelines(result.outcomes, summary.resource, edges_s) for result in results]
    work: Counter[str] = Counter()
    for run in runs:
        work.update({team: round(1000 * line.use.sum()) for team, line in run.items()})
    teams = [team for team, _ in work.most_common()]
    unit, unit_size = UNITS[summary.resource]
    kinds = ((f"{unit} in use", summary.capacity / unit_size), ("Jobs waiting", 0))

    yield "<h2>Over time</h2>"
    step = duration(span_s / _INTERVALS)
    yield f"<p>Time runs from the first arrival. Each step is the mean over {step}.</p>"
    for kind, (title, capacity) in enumerate(kinds):
        charts = [_bands(teams, {team: line[kind] for team, line in run.items()}) for run in runs]
        top = max(np.sum([band.values for band in bands], axis=0).max() for bands in charts)
        if kind == 0:
            keys = (
                f'<li><i style="background:{one.colour}"></i>{escape(one.name)}</li>' for one in charts[0]
            )
            yield f'<ul class="legend">{"".join(keys)}</ul>'
        for result, bands in zip(results, charts, strict=True):
            caption = f"{title}, with {printable(result.config)}" if len(results) > 1 else title
            yield stacked_chart(caption, bands, span_s=span_s, top=top, capacity=capacity)
    if len(teams) > 1:
        yield from _team_charts(teams, runs, [one.config for one in results], [title for title, _ in kinds])


def _bands(teams: Sequence[str], series: Mapping[str, Series]) -> list[Band]:
    """The teams that there is no colour for share one band."""
    nothing = np.zeros(_INTERVALS)
    bands = [Band(printable(t), c, series.get(t, nothing)) for t, c in zip(teams, _COLOURS, strict=False)]
    if rest := teams[len(bands) :]:
        name = f"{len(rest)} other teams" if len(rest) > 1 else printable(rest[0])
        bands.append(Band(name, _GREY, sum((series.get(team, nothing) for team in rest), nothing)))
    return bands


def _team_charts(
    teams: Sequence[str],
    runs: Sequence[Mapping[str, Timeline]],
    configs: Sequence[str],
    titles: Sequence[str],
) -> Iterator[str]:
    def cells(team: str, colour: str) -> Iterator[str]:
        yield _text(team)
        for kind, title in enumerate(titles):
            fine = [run[team][kind] if team in run else np.zeros(_INTERVALS) for run in runs]
            coarse = [values.reshape(_SMALL_INTERVALS, -1).mean(axis=1) for values in fine]
            top = max(values.max() for values in coarse)
            yield from (small_chart(Band(title, colour, values), top=top) for values in coarse)
            yield f"{top:,.1f}"

    header = ["Team"]
    for title in titles:
        header += [*(f"{title}, with {config}" if len(configs) > 1 else title for config in configs), "Top"]
    colours = [*_COLOURS, *[_GREY] * _MAX_SMALL_CHARTS]
    shown = teams[:_MAX_SMALL_CHARTS]
    yield "<h2>Each team over time</h2>"
    only = f" Only the {len(shown)} teams that used most are drawn." * (len(shown) < len(teams))
    yield f"<p>Each row has scales of its own, from 0 to the figure under Top.{only}</p>"
    yield _table(header, ([*cells(team, colour)] for team, colour in zip(shown, colours, strict=False)))
