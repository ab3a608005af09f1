"""What a new leader needs in order to make the same reservations: who had them, and how they fared."""

import math
from collections import Counter

import msgspec

from cranesched.plugins.backfill.jobs import Job
from cranesched.plugins.backfill.pauses import Pause

# Of the jobs whose holds have lapsed, and of the nodes of each.
MAX_PAUSED, _MAX_NODES = 100, 20


class SavedJob(msgspec.Struct, rename="camel", omit_defaults=True):
    """A job that has a reservation, or one whose hold has lapsed. It is known by the UID of a pod."""

    pod: str
    is_firm: bool = False
    paused_until_s: float | None = None
    lapses: int = 0
    patience_s: float = 0.0
    stalled_at_s: float | None = None
    stuck_on: dict[str, int] = {}

    @staticmethod
    def of(job: Job, pause: Pause | None) -> "SavedJob":
        progress = job.progress
        return SavedJob(
            min(job.uids),
            job.is_firm,
            pause and pause.until_s,
            progress.lapses,
            progress.patience_s,
            progress.stalled_at_s if progress.stalled_at_s < math.inf else None,
            dict(progress.stuck_on.most_common(_MAX_NODES)),
        )

    def apply_to(self, job: Job) -> None:
        progress, job.is_firm = job.progress, self.is_firm
        progress.lapses, progress.patience_s = max(self.lapses, 0), self.patience_s
        progress.stuck_on = Counter(self.stuck_on)
        if self.stalled_at_s is not None:
            progress.stalled_at_s, progress.awaited = self.stalled_at_s, set(self.stuck_on)
