"""Real HTTP, on loopback."""

import base64
from contextlib import aclosing

import pytest

from cranesched.api.errors import InputError
from cranesched.config.extender import Extender
from cranesched.kube.extenders.endpoint import CallError, HttpEndpoint
from cranesched.sandbox.pki import Authority
from testkit.extenders import extender, serving


def endpoint_at(url, **fields):
    return HttpEndpoint(0, Extender.model_validate(extender("filter", url=url, **fields)))


async def call(url, **fields):
    async with aclosing(endpoint_at(url, **fields)) as endpoint:
        return await endpoint.post("filter", b"{}", max_bytes=1 << 20)


def inline(path):
    return base64.b64encode(path.read_bytes()).decode()


async def test_the_verb_follows_the_prefix_and_its_user_is_sent_as_basic_authentication():
    with serving(lambda request, _: [request.path, request.headers["Authorization"]]) as url:
        answer = await call(url.replace("//", "//me:secret@") + "/v1/")
    assert answer == b'["/v1/filter", "Basic bWU6c2VjcmV0"]'


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b"HTTP/1.1 500 No\r\n\r\n{}", "status 500"),
        (b"HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\n\r\n", "status 307"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + b" " * (2 << 20), "larger than 1 MiB"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}", "the connection failed"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", "the connection failed"),
        (b"not HTTP\r\n\r\n", "the connection failed"),
        (b"", "the connection failed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_answer_is_one_line_without_the_address(sent, cause):
    def respond(request, _):
        request.wfile.write(sent)

    with serving(respond) as url, pytest.raises(CallError, match=cause) as error:
        await call(url.replace("//", "//me:secret@"))
    assert error.value.may_have_acted
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("settings", "is_trusted"),
    [
        (lambda ca: {"tlsConfig": {"caFile": str(ca)}}, True),
        (
            lambda ca: {"tlsConfig": {"caData": inline(ca), "caFile": "unused", "serverName": "localhost"}},
            True,
        ),
        (lambda ca: {"tlsConfig": {"caFile": str(ca), "serverName": "another.test"}}, False),
        (lambda _: {"tlsConfig": {"insecure": True}}, True),
        (lambda _: {"enableHTTPS": True}, True),
        (lambda _: {}, False),
    ],
)
async def test_which_servers_are_trusted(tmp_path, settings, is_trusted):
    authority = Authority(tmp_path)
    with serving(lambda *_: {}, pair=authority.issue("extender")) as url:
        if is_trusted:
            assert await call(url, **settings(authority.certificate)) == b"{}"
        else:
            with pytest.raises(CallError, match="not trusted") as error:
                await call(url, **settings(authority.certificate))
            assert not error.value.may_have_acted


@pytest.mark.parametrize("as_data", [(), ("key",), ("cert", "key")])
async def test_a_client_certificate_comes_from_files_or_data(tmp_path, as_data):
    authority = Authority(tmp_path)
    tls = {"caFile": str(authority.certificate)}
    for part, path in zip(("cert", "key"), authority.issue("scheduler"), strict=True):
        tls |= {f"{part}Data": inline(path)} if part in as_data else {f"{part}File": str(path)}
    with serving(
        lambda *_: {}, pair=authority.issue("extender"), client_authority=authority.certificate
    ) as url:
        assert await call(url, tlsConfig=tls) == b"{}"


async def test_a_rotated_authority_is_read_after_one_failure(tmp_path):
    (tmp_path / "new").mkdir()
    trusted, new = Authority(tmp_path).certificate, Authority(tmp_path / "new")
    with serving(lambda *_: {}, pair=new.issue("extender")) as url:
        async with aclosing(endpoint_at(url, tlsConfig={"caFile": str(trusted)})) as endpoint:
            trusted.write_bytes(new.certificate.read_bytes())
            with pytest.raises(CallError):
                await endpoint.post("filter", b"{}", max_bytes=100)
            assert await endpoint.post("filter", b"{}", max_bytes=100) == b"{}"


@pytest.mark.parametrize(
    ("url", "tls", "message"),
    [
        ("http://me:secret@127.0.0.1:port", {}, "urlPrefix: its host or port is not valid"),
        ("https://127.0.0.1", {"caFile": "missing"}, "tlsConfig.caFile: cannot read 'missing'"),
        ("https://127.0.0.1", {"caFile": "a\0b"}, "tlsConfig.caFile: cannot read"),
        ("https://127.0.0.1", {"caData": "c2VjcmV0"}, "tlsConfig: a certificate or key is not valid PEM"),
        ("https://127.0.0.1", {"caData": "/w=="}, "tlsConfig: a certificate or key is not valid PEM"),
        (
            "https://127.0.0.1",
            {"certData": "c2VjcmV0", "keyData": "c2VjcmV0"},
            "tlsConfig: a certificate or key",
        ),
    ],
)
def test_a_mistake_shows_at_start_up(url, tls, message):
    with pytest.raises(InputError) as error:
        endpoint_at(url, tlsConfig=tls)
    assert str(error.value).startswith(f"extenders[0].{message}")
