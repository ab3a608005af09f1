"""`cranesched explain`."""

import json
import sys
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from cranesched.api.errors import InputError, quote
from cranesched.cli import output
from cranesched.cli.explanation_text import sections
from cranesched.cli.reading import reading, say_notes
from cranesched.explain.explanation import Explanation
from cranesched.sources.loading import Sources, plugin_errors
from cranesched.sources.static_view import StaticView

_KIND = ("pod", "pods", "po")


def run_explain(target: str, sources: Sources, *, as_json: bool) -> None:
    prefix, _, name = target.rpartition("/")
    if not name or "/" in prefix:
        raise InputError(f"name a pod as POD or NAMESPACE/POD, not {quote(target)}")
    if prefix and prefix not in _KIND and not sources.paths:  # Rights may be in that namespace alone.
        sources = replace(sources, namespace=prefix)
    with reading() as progress:
        inquiry = StaticView(sources, progress)
    say_notes(inquiry.notes)  # First, since they may say why there is no such pod.
    # `kubectl get -o name` prints pod/NAME.
    is_kind = prefix in _KIND and not inquiry.loaded.pod(prefix, name)
    with reading() as progress:
        progress("Trying changes")
        found = inquiry.explain(sources.namespace if is_kind or not prefix else prefix, name)
    say_notes(plugin_errors(inquiry.loaded.engine.cluster))
    if as_json:
        print(json.dumps(found.as_json(), indent=2))
    else:
        _print(found)


def _print(found: Explanation) -> None:
    console = Console(file=sys.stdout, soft_wrap=True)
    for number, (heading, lines) in enumerate(sections(found)):
        if number:
            print()
        console.print(Text(output.printable(heading), style="bold"))
        for line in lines:
            print(f"  {output.printable(line)}".rstrip())
