"""`cranesched replay`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cranesched.api.errors import InputError
from cranesched.cli import output
from cranesched.cli.reading import reading, say_notes
from cranesched.cli.replay_json import as_json
from cranesched.cli.replay_report import as_html
from cranesched.cli.replay_tables import print_tables
from cranesched.sources.job_trace import read_trace
from cranesched.sources.replaying import load_clusters, play


def run_replay(
    jobs: Path, paths: Sequence[Path], configs: Sequence[Path], *, wants_json: bool, report: Path | None
) -> None:
    if len(configs) > 2:
        raise InputError("give --config once, or twice to compare")
    if report:
        _check_report_path(report, [jobs, *paths, *configs])
    with reading() as progress:
        progress(f"Reading {jobs}")
        trace = read_trace(jobs)
        clusters = load_clusters(paths, configs, progress)
    notes = [*trace.notes, *dict.fromkeys(note for _, loaded in clusters for note in loaded.notes)]
    say_notes(notes)
    results = []
    for config, loaded in clusters:
        with _progress_bar(config, len(trace.jobs)) as on_progress:
            results.append(play(trace.jobs, config, loaded, on_progress))
        say_notes(results[-1].notes)
        notes += results[-1].notes
    if wants_json:
        print(as_json(results))
    else:
        print_tables(results)
    if report:
        try:
            report.write_text(as_html(jobs.name, results, notes), encoding="utf-8")
        except OSError as error:
            raise InputError(f"--report: {report}: {error.strerror}") from None


def _check_report_path(report: Path, inputs: Sequence[Path]) -> None:
    """Before the replay, which may take minutes."""
    if os.path.isdir(report) or not os.path.isdir(report.parent):
        raise InputError(f"--report: {report}: must be a file in a folder that exists")
    if os.path.realpath(report) in map(os.path.realpath, inputs):
        raise InputError(f"--report: {report}: would overwrite an input")


@contextmanager
def _progress_bar(config: str, jobs: int) -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda finished: None
        return
    title = TextColumn("Replaying with {task.description}", markup=False)
    columns = (title, BarColumn(), MofNCompleteColumn(), "jobs", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(output.printable(config), total=jobs)
        yield lambda finished: bar.update(task, completed=finished)
