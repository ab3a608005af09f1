"""What read-only commands share: from flags to sources, and progress while those are read."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import structlog
from rich.console import Console
from rich.text import Text

from cranesched.api.errors import InputError
from cranesched.cli import output
from cranesched.cli.options import ClusterFlags, FileFlags
from cranesched.kube.transport import KubeError
from cranesched.sources.capture import Progress
from cranesched.sources.connection import Connection
from cranesched.sources.loading import Sources


def sources_from(paths: Sequence[Path], flags: ClusterFlags, *, from_cluster: bool) -> Sources:
    if not from_cluster:
        if flags.kubeconfig or flags.context:
            raise InputError("--kubeconfig and --context choose a cluster, but only files are being read")
        return Sources(paths, None, flags.config, flags.namespace or "default")
    cluster = Connection(str(flags.kubeconfig or ""), flags.context or "")
    return Sources(paths, cluster, flags.config, flags.namespace or cluster.default_namespace())


def files_or_cluster(files: FileFlags, flags: ClusterFlags) -> Sources:
    return sources_from(files.paths or (), flags, from_cluster=files.from_cluster or not files.paths)


@contextmanager
def reading() -> Iterator[Progress]:
    """Shows progress on a terminal. A cluster that cannot be read ends the command as bad input does."""
    structlog.configure(logger_factory=lambda *_: structlog.PrintLogger(sys.stderr))
    # Nearly all that is read stays in use, so looking for garbage would only cost time.
    gc.disable()
    try:
        if sys.stderr.isatty():
            with _spinner() as progress:
                yield progress
        else:
            yield lambda _: None
    except KubeError as error:
        raise InputError(str(error)) from None
    except MemoryError:
        raise InputError("ran out of memory; give fewer objects, or allow the process more memory") from None
    finally:
        gc.enable()


@contextmanager
def _spinner() -> Iterator[Progress]:
    status = Console(stderr=True).status("")  # rich honours NO_COLOR and TERM=dumb.

    def show(doing: str) -> None:
        if doing:
            status.update(Text(output.printable(doing)))
            status.start()
        else:
            status.stop()

    try:
        yield show
    finally:
        status.stop()


def say_notes(notes: Sequence[str]) -> None:
    for note in notes:
        output.say(f"note: {note}")
