"""`make soak`: churn on the real control plane, with two replicas, kills and API server restarts."""

import argparse
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from cranesched.sandbox.control_plane import control_plane
from cranesched.sandbox.kubelet import Kubelet
from testkit.checker.transcript import totals, transcript
from testkit.soak.run import Soak


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m testkit.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=15, help="of churn (default 15, at least 3)")
    parser.add_argument("--seed", type=int, default=0, help="for the configuration and the churn")
    options, say = parser.parse_args(), partial(print, flush=True)
    if not options.minutes >= 3:
        parser.error("--minutes must be at least 3, to leave time for a change of leader")
    with control_plane(say) as plane, Kubelet(plane.api):
        soak = Soak(plane, options.seed, say)
        violations, tally, changes = soak.play(60 * options.minutes)
        say(totals(tally))
        for rule, at_s, text in violations:
            say(f"at {at_s - soak.start_s:.3f} s, {rule}: {text}")
        if violations:
            folder = Path(tempfile.mkdtemp(prefix="soak-"))
            (folder / "changes.txt").write_text("\n".join(transcript(changes, soak.start_s)))
            for process in soak.replicas.started:
                shutil.copy(process.log_path, folder)
            say(f"Every change, and the replicas' logs, are in {folder}")
    say(f"{len(violations)} violations in {len(changes):,} changes")
    return bool(violations)


if __name__ == "__main__":
    sys.exit(main())
