"""`cranesched simulate`."""

import json
from collections.abc import Sequence

from cranesched.api.errors import InputError
from cranesched.cli import output
from cranesched.cli.reading import reading, say_notes
from cranesched.cli.simulation_json import as_json
from cranesched.cli.simulation_tables import print_tables
from cranesched.sources.changes.request import Changes, parse_add_nodes, parse_drain, parse_scale
from cranesched.sources.loading import Sources
from cranesched.sources.what_if import run_what_if


def changes_from(*, scale: Sequence[str], drain: Sequence[str], add_nodes: Sequence[str]) -> Changes:
    return Changes([*map(parse_scale, scale)], [*map(parse_drain, drain)], [*map(parse_add_nodes, add_nodes)])


def run_simulate(
    sources: Sources, changes: Changes, *, pool_label: str | None, wants_json: bool, fail_on_pending: bool
) -> None:
    with reading() as progress:
        found = run_what_if(sources, changes, pool_label, progress)
    say_notes(found.notes)
    if wants_json:
        print(json.dumps(as_json(found), indent=2))
    else:
        print_tables(found, with_pools=found.is_what_if or bool(pool_label))
    if not fail_on_pending:
        return
    # In these two cases "no pod is Pending" would be said of other pods than the user meant.
    if found.empty_inputs:
        raise InputError(f"found no objects in {', '.join(found.empty_inputs)}")
    if found.warnings:
        raise InputError(found.warnings[0])
    if found.leaves_pending:
        output.fail("a pod is left Pending", output.FAILURE)
