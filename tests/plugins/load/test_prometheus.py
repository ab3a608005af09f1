"""What a real Prometheus cannot be made to do. tests/e2e/test_load.py has the real one."""

import json
import ssl
from datetime import UTC, datetime

import pytest
from structlog.testing import capture_logs

from cranesched.api.settings import read_settings
from cranesched.config.load_source import LoadSource
from cranesched.kube.clock import Clock
from cranesched.plugins.load.io import prometheus
from cranesched.plugins.load.io.source import SourceError
from cranesched.server.tls import self_signed
from testkit.live.prometheus import serving
from testkit.load import source

METRIC = "cpu_usage_active"


def failure(error):
    return json.dumps({"status": "error", "errorType": "execution", "error": error})


def vector(*samples, at_s=1, **more):
    result = [{"metric": labels, "value": [at_s, value]} for labels, value in samples]
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}, **more})


async def read(port, scheme="http", **settings):
    given = source(prometheus={"url": f"{scheme}://127.0.0.1:{port}/", **settings}, logRequests=True)
    report = await prometheus.Prometheus(read_settings(LoadSource, given), Clock()).nodes([METRIC])
    return {name: reading.value for name, reading in report.nodes[METRIC].items()}


@pytest.mark.parametrize(
    ("labels", "value", "expected"),
    [
        ({"instance": "127.0.0.2:9100"}, "0.5", {"127.0.0.2": 0.5}),
        ({"instance": "[::1]:9100"}, "0.5", {"::1": 0.5}),
        ({"instance": "a"}, "-0.001", {"a": 0}),
        ({"instance": "127.0.0.2:9100", "node": "a"}, "1e-1", {"a": 0.1}),
        ({"instance": "a"}, "NaN", {}),
        ({"instance": "a"}, "+Inf", {}),
    ],
)
async def test_a_sample(labels, value, expected):
    with serving(lambda _: (200, vector(({"node": "other"}, "0"), (labels, value)))) as port:
        assert await read(port) == expected | {"other": 0}


@pytest.mark.parametrize(
    ("status", "text", "message"),
    [
        (503, vector(), "status 503"),
        (302, vector(), "status 302"),
        (422, failure("too many\nsamples"), r"status 422: 'execution: too many\\nsamples'$"),
        pytest.param(422, failure("x" * 999), r"status 422: 'execution: x{285}\.\.\.$", id="long"),
        pytest.param(422, failure("x" * 99_999), "status 422$", id="too long"),
        (502, "<html>Bad gateway</html>", "status 502$"),
        (200, failure("no"), "^'execution: no'$"),
        (200, "{}", "not Prometheus'"),
        (200, "<html>Sign in</html>", "not Prometheus'"),
        (200, '{"data": {"result": [1]}}', "not Prometheus'"),
        (200, " " * 3000, "larger than"),
    ],
)
async def test_an_answer_that_is_of_no_use(monkeypatch, status, text, message):
    monkeypatch.setattr(prometheus, "MAX_ANSWER_BYTES", 2000)
    with serving(lambda _: (status, text)) as port, pytest.raises(SourceError, match=message):
        await read(port)


@pytest.mark.parametrize("skew_s", [0, -3600, 3600])
async def test_a_reading_has_the_time_of_its_scrape_by_our_clock(skew_s):
    clock = Clock()
    first_s = clock.now_s() - 70
    scrapes = iter([first_s, first_s, first_s + 60])

    def answer(_):
        samples = ({"node": "a"}, "1"), ({"node": "a", "sample": "time"}, str(next(scrapes) + skew_s))
        return 200, vector(*samples, at_s=clock.now_s() + skew_s)

    with serving(answer) as port:
        settings = read_settings(LoadSource, source(prometheus={"url": f"http://127.0.0.1:{port}"}))
        reader = prometheus.Prometheus(settings, clock)
        first, again, second = [(await reader.nodes([METRIC])).nodes[METRIC]["a"] for _ in range(3)]
    assert first == again == (1, pytest.approx(first_s, abs=settings.timeout))
    assert second.at_s - first.at_s == pytest.approx(60)


async def test_warnings_are_logged_when_they_change():
    given = [[], ["a", "b"], ["b", "a"], ["c\n"], None, []]
    answers = (vector(({"node": "a"}, "1"), warnings=warnings) for warnings in given for _ in range(2))
    with serving(lambda _: (200, next(answers))) as port, capture_logs() as log:
        settings = read_settings(LoadSource, source(prometheus={"url": f"http://127.0.0.1:{port}"}))
        reader = prometheus.Prometheus(settings, Clock())
        for _ in given:
            assert (await reader.nodes([METRIC, "mem_usage_active"])).nodes[METRIC]["a"].value == 1
    assert [line.get("warnings") for line in log] == [["'a'", "'b'"]] * 2 + [[r"'c\n'"]] * 2 + [None] * 2


@pytest.mark.parametrize("status", [200, 401])
async def test_an_error_does_not_repeat_the_token(tmp_path, status):
    (token := tmp_path / "token").write_text("a-secret")
    with (
        serving(lambda call: (status, failure(call.headers["Authorization"]))) as port,
        pytest.raises(SourceError, match=r"Bearer \[token\]'$"),
    ):
        await read(port, bearerTokenFile=str(token))


async def test_a_warning_does_not_repeat_the_token(tmp_path):
    (token := tmp_path / "token").write_text("a-secret")
    with (
        serving(lambda call: (200, vector(warnings=[call.headers["Authorization"]]))) as port,
        capture_logs() as log,
    ):
        await read(port, bearerTokenFile=str(token))
    assert [line["warnings"] for line in log if "warnings" in line] == [["'Bearer [token]'"]]
    assert "a-secret" not in str(log)


async def test_a_token_is_read_anew_each_time_and_never_logged(tmp_path):
    token, seen = tmp_path / "token", []

    def answer(call):
        seen.append(call.headers["Authorization"])
        return 200, vector()

    with serving(answer) as port, capture_logs() as log:
        for text in ("\ufefffirst-secret\r\n", "second-secret"):
            token.write_text(text)
            await read(port, bearerTokenFile=str(token))
        token.write_text("third-secret\nHost: elsewhere")
        with pytest.raises(SourceError, match="one line of ASCII") as refusal:
            await read(port, bearerTokenFile=str(token))
    assert seen == ["Bearer first-secret", "Bearer second-secret"]
    assert "node_cpu_seconds_total" in log[0]["query"]
    assert "-secret" not in f"{log} {refusal.value}"


async def test_both_ends_of_tls_are_checked(tmp_path):
    pair = tmp_path / "pair.pem"
    pair.write_bytes(self_signed(datetime.fromtimestamp(Clock().now_s(), UTC)))
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(pair)
    server.load_verify_locations(pair)
    server.verify_mode = ssl.CERT_REQUIRED
    trusts, shows = {"caFile": str(pair)}, {"certFile": str(pair)}
    with serving(lambda _: (200, vector(({"node": "a"}, "1"))), server) as port:
        for tls in (trusts | shows, shows | {"insecureSkipVerify": True}):
            assert await read(port, "https", tls=tls) == {"a": 1}
        for tls in (
            trusts,
            shows,
            trusts | shows | {"serverName": "other"},
            {"caFile": str(tmp_path / "no")},
        ):
            with pytest.raises(SourceError):
                await read(port, "https", tls=tls)
