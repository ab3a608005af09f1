"""Runs a replay: from a trace and a cluster's files to what became of each job."""

import gc
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cranesched.api import kinds
from cranesched.api.errors import InputError, error_context
from cranesched.scheduler.engine import Engine
from cranesched.simulate.jobs import Job, JobOutcome
from cranesched.simulate.replay import Replay
from cranesched.simulate.replay_figures import Summary, summarise
from cranesched.sources import configuration
from cranesched.sources.capture import Progress
from cranesched.sources.configuration import ResolvedConfig
from cranesched.sources.loading import LoadedCluster, Sources, load_cluster, load_inputs, plugin_errors
from cranesched.sources.manifests.notes import note_on

# Allocations between two runs of the garbage collector. By default it would walk the queue again and again.
_GC_THRESHOLD = 100_000


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """One replay, under one configuration."""

    config: str
    outcomes: list[JobOutcome]
    summary: Summary
    notes: list[str]


class _ReplayConfig(ResolvedConfig):
    """Its engine retries a job only when something has changed, since a replay misses no event."""

    def engine(self) -> Engine:
        with error_context(self.source):
            return Engine(self.config, serves_any_name=True, retry_period_s=math.inf)


def load_clusters(
    paths: Sequence[Path], configs: Sequence[Path], progress: Progress = lambda _: None
) -> list[tuple[str, LoadedCluster]]:
    """The cluster once for each configuration, with that configuration's name."""
    choices = [configuration.given(path) for path in configs]
    manifests, usual = load_inputs(Sources(paths), progress)
    if not any(manifests.of_kind("Node")):
        raise InputError(f"found no Node in {', '.join(map(str, paths))}")
    return [
        (one.source, load_cluster(manifests, _ReplayConfig(*one), progress)) for one in choices or [usual]
    ]


def play(
    jobs: Sequence[Job],
    config: str,
    loaded: LoadedCluster,
    on_progress: Callable[[int], None] = lambda _: None,
) -> ReplayResult:
    """It uses up the loaded cluster. `on_progress` is told how many jobs have finished."""
    replay, thresholds = Replay(loaded.engine, loaded.now_s, jobs, loaded.replacement_of), gc.get_threshold()
    gc.set_threshold(_GC_THRESHOLD)
    try:
        replay.run(on_progress)
    finally:
        gc.set_threshold(*thresholds)
    capacity: Counter[str] = Counter()
    for ref, node in loaded.initial.objects:
        if ref.kind is kinds.NODE:
            capacity.update(node.allocatable)
    notes = plugin_errors(loaded.engine.cluster)
    if replay.other_evictions:
        notes.append(note_on("evicted pods that are not of the trace", list(replay.other_evictions)))
    return ReplayResult(config, replay.outcomes, summarise(replay.outcomes, capacity), notes)
