"""The array types that kernels, state and plugins pass each other."""

import numpy as np
from numpy.typing import NDArray

# Row numbers of nodes. Unsigned, which spares every access a check for negative indexes.
Rows = NDArray[np.uint32]
# One bit per reason to reject a node. Zero passes.
Mask = NDArray[np.uint32]
# By row, which of a label's values the node has. Zero is a node without the label.
Domains = NDArray[np.uint32]
Counts = NDArray[np.int32]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
# Amounts by resource column, then by row.
Table = NDArray[np.int64]
# Figures by resource, then by row.
Grid = NDArray[np.float64]
