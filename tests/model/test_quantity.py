import pytest

from cranesched.model.errors import InputError
from cranesched.model.quantity import MAX_AMOUNT, parse_nanos, to_amount


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "2", 2000),
        ("cpu", "0.1", 100),
        ("cpu", ".5", 500),
        ("cpu", "1500m", 1500),
        ("cpu", "100u", 1),
        ("cpu", "-0", 0),
        ("memory", "1Ki", 1024),
        ("memory", "1.5Gi", 3 << 29),
        ("memory", "129M", 129_000_000),
        ("memory", "129e6", 129_000_000),
        ("memory", "1500m", 2),
        ("memory", "9007199254740993", 2**53 + 1),
        ("memory", "1e999", MAX_AMOUNT + 1),
    ],
)
def test_amounts_are_exact_and_round_up(resource, text, amount):
    assert to_amount(resource, parse_nanos(text)) == amount


@pytest.mark.parametrize("text", ["", ".", "Gi", "1GB", "1K", "1 Gi", "1,5", "-1", "1e", "\u0661", "9" * 99])
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        parse_nanos(text)
