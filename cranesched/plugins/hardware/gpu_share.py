"""Slices of cards, as ACK's and Koordinator's pods ask for them."""

from cranesched.kernels import cards as kernels
from cranesched.model.config import Config
from cranesched.model.hardware.cards import Cards, cards_for, device_annotations, sharing_annotations
from cranesched.model.hardware.gpu_demand import GpuDemand, Style
from cranesched.model.pod import Pod
from cranesched.model.settings import Settings
from cranesched.model.shape import Shape
from cranesched.plugins.base import FILTERING, SCORING, Allocator, Filter, Plugin, Rank, Reservation
from cranesched.plugins.hardware.card_fit import card_filter, demand_of
from cranesched.state.cards import CardLedger


class GpuShareArgs(Settings):
    prefer_fullest_card: bool = True


class GpuShare(Plugin[GpuShareArgs]):
    name = "GPUShare"
    points = FILTERING | SCORING
    args_type = GpuShareArgs
    reads = CardLedger.reads

    @classmethod
    def need_of(cls, shape: Shape, config: Config) -> str | None:
        return "shares GPU cards" if _slices(shape, config) else None

    def filter(self, shape: Shape) -> Filter | None:
        if (demand := _slices(shape, self.config)) is None:
            return None
        ledger = self.cluster.ledger(CardLedger)

        def choose(pod: Pod, row: int) -> Pod:
            if pod.grant(Cards):
                return pod
            sign, free = -1 if ledger.cards_of(row).spreads else 1, ledger.free[row].tolist()
            cards = sorted(ledger.roomy(row, demand), key=lambda card: sign * free[card])
            return pod.granted(cards_for(demand, cards[: demand.cards]))

        def confirm(pod: Pod) -> Reservation:
            held, cards = pod.grant(Cards), ledger.cards_of(self.cluster.nodes.row_of[pod.node_name])
            assert held
            if demand.style is Style.KOORDINATOR:
                return Reservation(annotations=device_annotations(held, cards.reported))
            annotations, stamps = sharing_annotations(shape.spec, held, cards.sizes[held.shares[0].card])
            return Reservation(annotations=annotations, stamps=stamps)

        return card_filter(ledger, demand, Allocator(choose, confirm))

    def rank(self, shape: Shape) -> Rank | None:
        demand = _slices(shape, self.config)
        if demand is None or not self.args.prefer_fullest_card:
            return None
        ledger, terms = self.cluster.ledger(CardLedger), (demand.memory, demand.percent, demand.core)
        return Rank(
            lambda rows: kernels.leftover(
                ledger.facts, ledger.sizes, ledger.free, ledger.free_core, *terms, rows
            )
        )


def _slices(shape: Shape, config: Config) -> GpuDemand | None:
    demand = demand_of(shape, config)
    return demand if demand and not demand.is_whole else None
