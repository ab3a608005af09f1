import pytest

from cranesched.plugins.load.api.report import Reading
from cranesched.plugins.load.io.history import History


def history_of(values, *, every_s=30):
    history = History(300)
    for step, value in enumerate(values):
        history.add(Reading(value, step * every_s))
    return history


@pytest.mark.parametrize(
    ("statistic", "expected"), [("active", 10), ("avg_5m", 5.5), ("p50", 5), ("p90", 9), ("p99", 10)]
)
def test_statistics_span_the_window(statistic, expected):
    assert history_of([1000, *range(1, 11)]).reading(statistic) == (expected, 300)


def test_a_sample_that_is_served_again_counts_once():
    history = history_of([0, 10])
    history.add(Reading(10, 30))
    assert history.reading("avg_5m").value == 5


@pytest.mark.parametrize(("hours", "peaks"), [(0.5, (90, 90)), (2, (10, 90)), (25, (10, 10))])
def test_a_peak_is_kept_for_its_span(hours, peaks):
    history = history_of([90] * 10 + [10] * int(hours * 120))
    assert (history.reading("max_avg_1h").value, history.reading("max_avg_1d").value) == peaks
