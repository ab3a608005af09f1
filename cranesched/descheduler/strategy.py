"""What the two strategies work with."""

from typing import NamedTuple

from cranesched.descheduler.heat import Heat
from cranesched.descheduler.mobility import Mobility
from cranesched.descheduler.moves import Moves
from cranesched.descheduler.trial import Rehearsal
from cranesched.engine.engine import Engine
from cranesched.model.load.descheduling import DeschedulerConfig


class Means(NamedTuple):
    engine: Engine
    config: DeschedulerConfig
    moves: Moves
    mobility: Mobility
    heat: Heat
    rehearsal: Rehearsal


class Stay(NamedTuple):
    """A node that a strategy would act on but cannot, for the log."""

    node_name: str
    why: str
