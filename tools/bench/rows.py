"""A benchmark's results.

Times drift, so the contenders take turns, and a ratio is the median of the ratios within a round.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

Times = dict[str, list[float]]
MIB = 1 << 20


@dataclass
class Row:
    name: str
    value: float
    unit: str
    limit: float | None = None

    @property
    def is_missed(self) -> bool:
        return self.limit is not None and self.value > self.limit

    def _shown(self, number: float) -> str:
        return f"{number:.2f}{self.unit}" if self.unit else f"{number:.0f}"

    def __str__(self) -> str:
        text = f"{self.name:<48}{self._shown(self.value):>10}"
        if self.limit is None:
            return text
        verdict = "missed" if self.is_missed else "met"
        return f"{text}{'<= ' + self._shown(self.limit):>11}  {verdict}"


def take_turns(rounds: int, contenders: dict[str, Callable[[], float]]) -> Times:
    times: Times = {name: [] for name in contenders}
    order = list(contenders)
    for _ in range(rounds):
        for name in order:
            times[name].append(contenders[name]())
        order.reverse()
    return times


def ratio(times: Times, name: str, base: str) -> float:
    return statistics.median(a / b for a, b in zip(times[name], times[base]))
