"""The table behind a comparison, read only when something needs it."""

from collections.abc import Callable
from functools import cached_property

import pandas as pd

from fineness_lab.experiments.comparison.cell import Plan
from fineness_lab.tables import Reading


class Source:
    """`plan` is None where the fits cannot be made again, as for supplied predictions."""

    def __init__(
        self,
        table: Callable[[], pd.DataFrame],
        plan: Callable[[], Plan | None] = lambda: None,
        reading: Reading | None = None,
    ) -> None:
        self._table, self._plan, self.reading = table, plan, reading

    @cached_property
    def table(self) -> pd.DataFrame:
        return self._table()

    @cached_property
    def plan(self) -> Plan | None:
        return self._plan()
