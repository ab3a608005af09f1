import pytest

from cranesched.api.errors import InputError
from cranesched.api.quantity import MAX_AMOUNT, MAX_NANOS, parse_nanos, to_amount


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


LONG = 1_000_000
EXTREMES = {
    "a long exponent": ("1e1002", 10**1011),
    "many digits": ("9" * 99, (10**99 - 1) * 10**9),
    "the largest exponent": ("1e2147483647", MAX_NANOS),
    "too many digits to keep": ("9" * LONG, MAX_NANOS),
    "a tiny value": ("1e-2147483648", 1),
    "zero with a large exponent": ("0e2147483647", 0),
    "zero with a small one": ("-0.0e-2147483648", 0),
    "an exponent wraps at 32 bits": ("1e4294967299", 10**12),
    "zeros before the exponent": ("1e+" + "0" * LONG + "3", 10**12),
    "zeros before the number": ("0" * LONG + "1", 10**9),
    "digits that the exponent cancels": (f"1{'0' * LONG}e-{LONG}", 10**9),
    "the last digit rounds up": (f"1.{'0' * LONG}1Ki", 1024 * 10**9 + 1),
    "below the binary cap": ("7Ei", 7 * 2**60 * 10**9),
    "the binary cap": ("8Ei", (2**63 - 1) * 10**9),
    "far above it": ("9" * LONG + "Ki", (2**63 - 1) * 10**9),
}


@pytest.mark.parametrize(("text", "nanos"), EXTREMES.values(), ids=EXTREMES)
def test_any_size_that_kubernetes_takes_is_read(text, nanos):
    assert parse_nanos(text) == nanos


@pytest.mark.parametrize(
    "text", ["", ".", "Gi", "1GB", "1K", "1 Gi", "1,5", "-1", "-1e-9999", "1e", "\u0661", f"1e{2**63}"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        parse_nanos(text)
