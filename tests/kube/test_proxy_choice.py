"""Which proxy the environment gives for a server. Nothing here connects."""

import os

import pytest

from cranesched.kube.http import proxy_from_environment
from cranesched.kube.transport import KubeError

PROXY = "http://proxy.invalid:3128"


@pytest.fixture
def chosen(monkeypatch):
    def choose(server, **variables):
        monkeypatch.setattr(os, "environ", variables)
        proxy = proxy_from_environment.__wrapped__(server)
        return proxy and str(proxy)

    return choose


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"HTTPS_PROXY": "proxy.invalid:3128"}, PROXY),
        ({"HTTPS_PROXY": "u:p@proxy.invalid:3128"}, "http://u:p@proxy.invalid:3128"),
        ({"HTTPS_PROXY": "[2001:db8::1]:3128"}, "http://[2001:db8::1]:3128"),
        ({"HTTPS_PROXY": "socks5://proxy.invalid"}, "socks5://proxy.invalid:1080"),
        ({"HTTPS_PROXY": "socks5h://proxy.invalid:9"}, "socks5h://proxy.invalid:9"),
        ({"HTTPS_PROXY": "", "https_proxy": PROXY}, PROXY),
        ({"HTTPS_PROXY": PROXY, "https_proxy": "other.invalid"}, PROXY),
        ({"HTTP_PROXY": PROXY, "ALL_PROXY": PROXY}, None),
        ({"HTTPS_PROXY": PROXY, "no_proxy": "*"}, None),
        ({"HTTPS_PROXY": PROXY, "no_proxy": "*", "NO_PROXY": "other"}, PROXY),
    ],
)
def test_the_variables(chosen, variables, expected):
    assert chosen("https://api.example.com", **variables) == expected


@pytest.mark.parametrize("text", ["ftp://u:secret@h", "http://u:secret@h:port", "u:secret@", "socks5://"])
def test_an_invalid_address_is_refused_and_not_quoted(chosen, text):
    with pytest.raises(KubeError, match=r"^HTTP_PROXY must be") as failure:
        chosen("http://api.example.com", HTTP_PROXY=text)
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", ["localhost", "127.0.0.9:6443", "[::1]"], ["example.com", "192.0.2.1"]),
        ("a, *", ["example.com", "192.0.2.1"], []),
        ("example.com", ["example.com:6443", "a.b.EXAMPLE.com"], ["notexample.com", "example.com.au"]),
        (".example.com", ["api.example.com"], ["example.com"]),
        ("*.example.com", ["api.example.com", "a.b.example.com:1"], ["example.com", "notexample.com"]),
        ("api:6443", ["api:6443", "a.api:6443"], ["api", "api:8443"]),
        ("*.example.com:443", ["api.example.com"], ["api.example.com:6443"]),
        (" Other , API ,,", ["api", "other"], ["third"]),
        ("192.0.2.1", ["192.0.2.1:6443"], ["192.0.2.10"]),
        ("192.0.2.1:6443", ["192.0.2.1:6443"], ["192.0.2.1"]),
        ("192.0.2.9/24", ["192.0.2.200"], ["198.51.100.1", "example.com", "[2001:db8::1]"]),
        ("2001:db8::/32", ["[2001:db8::1]:6443"], ["[2001:db9::1]", "192.0.2.1"]),
        ("2001:db8:0::1", ["[2001:db8::1]:6443"], ["[2001:db8::2]"]),
        ("[2001:db8::1]:6443", ["[2001:db8::1]:6443"], ["[2001:db8::1]"]),
        ("bücher.example", ["xn--bcher-kva.example"], ["bucher.example"]),
        (":443,.2.1,2.1,api:x,192.0.2.0/99,*api,[", [], ["api", "192.0.2.1"]),
    ],
)
def test_no_proxy(chosen, no_proxy, direct, proxied):
    found = {
        host: chosen(f"https://{host}", HTTPS_PROXY=PROXY, NO_PROXY=no_proxy) for host in direct + proxied
    }
    assert found == dict.fromkeys(direct) | dict.fromkeys(proxied, PROXY)
