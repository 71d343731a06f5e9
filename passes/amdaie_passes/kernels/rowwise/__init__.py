"""Elementwise ops with sums and maxima along a row. Each core takes whole rows."""

from amdaie_passes.kernels.rowwise.emit import emit
from amdaie_passes.kernels.rowwise.kernel import match_rowwise
from amdaie_passes.kernels.rowwise.plan import RowwisePlan
from amdaie_passes.kernels.rowwise.search import cost, plans, wiring
from amdaie_passes.tile import Kind

ROWWISE = Kind("rowwise", RowwisePlan, match_rowwise, plans, wiring, cost, emit)
