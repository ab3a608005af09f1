"""How full each GPU card is."""

from typing import Any

import numpy as np

from cranesched.engine.engine import Engine
from cranesched.kernels import cards as kernels
from cranesched.model.hardware.gpu_demand import Style
from cranesched.state.cards import CardLedger
from cranesched.ui.views.window import Window


def card_list(engine: Engine, window: Window) -> dict[str, Any]:
    table, ledger = engine.cluster.nodes, engine.cluster.ledger(CardLedger)
    owners = sorted(name for name, row in table.row_of.items() if ledger.cards_of(row).sizes)
    names = window.matching(owners, str)
    rows = np.array([table.row_of[name] for name in names], np.intp)
    sizes, free, free_core = ledger.sizes[rows], ledger.free[rows], ledger.free_core[rows]
    usable, idle = sizes > 0, (free == sizes) & (free_core == 100)
    full = (free == 0) | (free_core <= 0)
    return {
        "total": len(names),
        "idle": int((usable & idle).sum()),
        "full": int((usable & full).sum()),
        "shared": int((usable & ~idle & ~full).sum()),
        "isolated": sum(ledger.cards_of(row).sizes.count(0) for row in rows.tolist()),
        "nodes": [_node(ledger, name, table.row_of[name]) for name in names[: window.limit]],
    }


def _node(ledger: CardLedger, name: str, row: int) -> dict[str, Any]:
    cards = ledger.cards_of(row)

    def card(index: int, size: int) -> dict[str, Any] | None:
        if not size:
            return None
        used = size - int(ledger.free[row, index])
        return {
            "percent": round(100 * used / size),
            # Elsewhere the size is nominal, or in bytes that pods do not ask in.
            "memory": f"{used} of {size}" if cards.style is Style.SHARED else None,
            "compute": 100 - int(ledger.free_core[row, index]),
        }

    return {
        "name": name,
        "cards": [card(index, size) for index, size in enumerate(cards.sizes)],
        "isGuessed": bool(ledger.facts[kernels.QUIRKS, row] & kernels.HAS_STRAYS),
    }
