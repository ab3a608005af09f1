"""Averages, percentiles and peaks, for a source that serves only the newest sample."""

import math
from collections import deque

from cranesched.plugins.load.api.report import AVERAGE, DAY_PEAK, HOUR_PEAK, NEWEST, PERCENTILES, Reading

_PEAK_SPANS_S = {HOUR_PEAK: 3600.0, DAY_PEAK: 86400.0}
# Peaks are kept no closer together than this, which bounds their number.
_PEAK_GRAIN_S = 300.0


class History:
    """The recent samples and peaks of one resource on one node."""

    __slots__ = ("_peaks", "_samples", "_window_s")

    def __init__(self, window_s: float) -> None:
        self._window_s = window_s
        self._samples: deque[Reading] = deque()
        # The averages that no later one has reached, so the oldest is the highest.
        self._peaks: list[Reading] = []

    def add(self, sample: Reading) -> None:
        samples, peaks = self._samples, self._peaks
        if samples and sample.at_s <= samples[-1].at_s:
            return
        samples.append(sample)
        while samples[0].at_s <= sample.at_s - self._window_s:
            samples.popleft()
        average = Reading(sum(value for value, _ in samples) / len(samples), sample.at_s)
        while peaks and peaks[-1].value <= average.value:
            peaks.pop()
        if not peaks or peaks[-1].at_s + _PEAK_GRAIN_S <= average.at_s:
            peaks.append(average)
        while peaks[0].at_s <= sample.at_s - _PEAK_SPANS_S[DAY_PEAK]:
            del peaks[0]

    def reading(self, statistic: str) -> Reading:
        newest, values = self._samples[-1], [value for value, _ in self._samples]
        if statistic == NEWEST:
            return newest
        if statistic == AVERAGE:
            value = sum(values) / len(values)
        elif statistic in PERCENTILES:
            value = sorted(values)[math.ceil(PERCENTILES[statistic] * len(values)) - 1]
        else:
            since_s = newest.at_s - _PEAK_SPANS_S[statistic]
            value = next(peak.value for peak in self._peaks if peak.at_s > since_s)
        return Reading(value, newest.at_s)
