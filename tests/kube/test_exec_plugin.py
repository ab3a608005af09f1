"""Exec plugins, as real processes."""

import asyncio
import json
import os
import pty
import select
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from cranesched.kube.clock import Clock
from cranesched.kube.credentials import Credentials
from cranesched.kube.http import session_for
from cranesched.kube.transport import KubeError
from cranesched.server.tls import self_signed
from testkit.live.prometheus import serving

VERSION = "client.authentication.k8s.io/v1"


class SteppedClock(Clock):
    """Stands still until a test moves it."""

    at_s = 1_750_000_000

    def now_s(self):
        return self.at_s

    def unix_ns(self):
        return self.at_s * 10**9


class Plugin:
    """Runs `script`, and then prints `status` with RUN replaced by the number of its runs."""

    def __init__(self, folder, status=None, script="", server="https://127.0.0.1:1", **settings):
        self.folder, self.clock = folder, SteppedClock()
        answer = {"apiVersion": VERSION, "kind": "ExecCredential", "status": status or {"token": "tRUN"}}
        (folder / "answer").write_text(json.dumps(answer))
        script = f'cd {folder}; echo >> runs; {script}\nsed "s/tRUN/t$(wc -l < runs)/" answer'
        plugin = {"apiVersion": VERSION, "command": "sh", "args": ["-c", script]} | settings
        content = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "u", "user": {"exec": plugin}}],
        }
        self.kubeconfig = folder / "config"
        self.kubeconfig.write_text(json.dumps(content))

    def credentials(self):
        return Credentials(self.clock, kubeconfig=str(self.kubeconfig))

    def runs(self):
        return len((self.folder / "runs").read_text())

    async def access_after(self, credentials, delay_s):
        """Waits for the reload that the first call starts."""
        self.clock.at_s += delay_s
        await credentials.access()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return await credentials.access()


@pytest.mark.parametrize("kind", ["token", "certificate"])
async def test_a_credential_without_expiry_is_kept_until_a_401(tmp_path, kind):
    pair = self_signed(datetime.fromtimestamp(SteppedClock.at_s, UTC)).decode()
    status = {"clientCertificateData": pair, "clientKeyData": pair} if kind == "certificate" else None
    plugin = Plugin(tmp_path, status)
    credentials = plugin.credentials()
    first = await credentials.access()
    assert await plugin.access_after(credentials, 86400) == first
    assert plugin.runs() == 1
    plugin.clock.at_s += 2
    assert await credentials.renew(first) == (kind == "token")
    assert plugin.runs() == 2


async def test_a_credential_is_replaced_shortly_before_it_expires(tmp_path):
    expiry = datetime.fromtimestamp(SteppedClock.at_s + 600, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    plugin = Plugin(tmp_path, {"token": "tRUN", "expirationTimestamp": expiry})
    credentials = plugin.credentials()
    found = [await plugin.access_after(credentials, delay_s) for delay_s in (0, 470, 70)]
    assert [access.authorization for access in found] == ["Bearer t1", "Bearer t1", "Bearer t2"]


async def test_the_operators_threads_share_one_login(tmp_path):
    plugin = Plugin(tmp_path)
    await asyncio.gather(*(asyncio.to_thread(asyncio.run, plugin.credentials().access()) for _ in range(3)))
    assert plugin.runs() == 1


async def test_a_401_to_an_operator_ends_the_shared_login(tmp_path):
    with serving(lambda _: (401, "")) as port:
        plugin = Plugin(tmp_path, server=f"http://127.0.0.1:{port}")
        access = await plugin.credentials().access()
        async with session_for(access) as session, session.get(access.server):
            pass
    assert (await plugin.credentials().access()).authorization == "Bearer t2"


@pytest.mark.parametrize(
    ("mode", "has_terminal", "token"),
    [
        (None, True, "typed-true"),
        ("IfAvailable", True, "typed-true"),
        ("Always", True, "typed-true"),
        ("Never", True, "-false"),
        ("IfAvailable", False, "-false"),
    ],
)
async def test_a_plugin_shows_its_prompt_and_reads_only_a_terminal(
    tmp_path, capfd, mode, has_terminal, token
):
    script = """echo Password: >&2; read typed
        case "$KUBERNETES_EXEC_INFO" in *true*) told=true;; *) told=false;; esac
        sed -i "s/tRUN/$typed-$told/" answer"""
    plugin = Plugin(tmp_path, script=script, interactiveMode=mode)
    ours, theirs = pty.openpty() if has_terminal else reversed(os.pipe())
    os.write(ours, b"typed\n")
    saved = os.dup(0)
    os.dup2(theirs, 0)
    try:
        assert (await plugin.credentials().access()).authorization == f"Bearer {token}"
    finally:
        os.dup2(saved, 0)
        for descriptor in (ours, theirs, saved):
            os.close(descriptor)
    assert capfd.readouterr().err == "Password:\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"interactiveMode": "Always"}, "standard input is not a terminal"),
        ({"interactiveMode": "Sometimes"}, r"exec.*interactiveMode"),
        ({"command": "./absent", "installHint": "Install\nit."}, "absent.*No such file.*Install it"),
        ({"script": "echo secret; exit 3"}, "exited with status 3"),
        ({"script": "echo secret"}, "did not print an ExecCredential"),
        ({"apiVersion": f"{VERSION}beta1"}, "did not print an ExecCredential of .*v1beta1"),
        ({"status": {"clientKeyData": "secret"}}, "neither a token nor a certificate with its key"),
    ],
)
async def test_a_plugin_that_gives_no_credential(tmp_path, settings, message):
    with pytest.raises(KubeError, match=message) as failure:
        await Plugin(tmp_path, **settings).credentials().access()
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize("command", [["snapshot"], ["simulate", "--from-cluster", "empty.yaml"]])
def test_no_spinner_is_drawn_over_a_prompt(tmp_path, command):
    (tmp_path / "empty.yaml").write_text("{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
    plugin = Plugin(tmp_path, script="printf Password: >&2; exit 1")
    ours, theirs = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "cranesched", *command, f"--kubeconfig={plugin.kubeconfig}"],
        stdin=theirs,
        stderr=theirs,
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm"},
        timeout=120,
    )
    shown = b""
    while select.select([ours], [], [], 0)[0]:
        shown += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    before, prompt, _ = shown.partition(b"Password:")
    assert prompt
    # A spinner hides the cursor for as long as it runs.
    assert before.count(b"\x1b[?25l") == before.count(b"\x1b[?25h")
