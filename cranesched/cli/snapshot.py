"""`cranesched snapshot`."""

import gzip
import sys
from pathlib import Path

from cranesched.api import kinds
from cranesched.api.errors import InputError
from cranesched.cli import output
from cranesched.cli.reading import reading, say_notes
from cranesched.sources import configuration
from cranesched.sources.capture import capture
from cranesched.sources.loading import Sources
from cranesched.sources.manifests.snapshot import Snapshot, encode


def run_snapshot(sources: Sources, target: Path | None) -> None:
    assert sources.cluster
    if target is None and sys.stdout.isatty():
        raise InputError("name a file for the snapshot, such as cluster.json.gz, or - for standard output")
    choice = configuration.given(sources.config) if sources.config else None
    if choice:
        choice.engine()
        # The rest of the path says something of the user's machine, and nothing of the cluster.
        choice = choice._replace(source=Path(choice.source).name)
    with reading() as progress:
        snapshot = capture(sources.cluster, sources.namespace, choice, progress, is_for_file=True)
        if target and str(target) != "-":
            progress(f"Writing {target}")
            _write(snapshot, target)
    if not target or str(target) == "-":
        sys.stdout.buffer.writelines(encode(snapshot))
    say_notes([f"configuration: {snapshot.configuration_source}", *snapshot.notes])
    nodes, pods = (len(snapshot.objects.get(kind, ())) for kind in (kinds.NODE, kinds.POD))
    output.say(f"Nodes: {nodes}. Pods: {pods}. Objects in all: {sum(map(len, snapshot.objects.values()))}.")


def _write(snapshot: Snapshot, target: Path) -> None:
    try:
        with gzip.open(target, "wb", 6) if target.suffix.lower() == ".gz" else target.open("wb") as stream:
            stream.writelines(encode(snapshot))
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}") from None
