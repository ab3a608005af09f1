import logging

import pytest
import structlog


@pytest.fixture(autouse=True)
def without_logs():
    """Writing them would take longer than the scheduling."""
    before = dict(structlog.get_config())
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    yield
    structlog.configure(**before)
