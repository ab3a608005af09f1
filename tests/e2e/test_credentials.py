import json
import sys

from cranesched.sandbox.processes import free_ports
from testkit.builders import node, pod
from testkit.live.cluster import account_with, await_bound
from testkit.live.tunnels import LOGIN, PASSWORD, tunnel
from testkit.waiting import eventually


def test_a_token_from_a_file_or_an_exec_plugin_may_rotate(plane, api):
    token_file = plane.folder / "token"
    script = (
        "import json, sys; print(json.dumps({'apiVersion': 'client.authentication.k8s.io/v1',"
        "'kind': 'ExecCredential', 'status': {'token': open(sys.argv[1]).read()}}))"
    )
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", script, str(token_file)],
    }
    users = {"file": {"tokenFile": str(token_file)}, "exec": {"exec": plugin}}
    first = account_with(api, "first", "cluster-admin")
    token_file.write_text(first)
    api.create(node("a"))
    processes = [
        plane.start_cranesched(
            f"--kubeconfig={plane.write_kubeconfig(name, user)}", f"--scheduler-name={name}"
        )
        for name, user in users.items()
    ]
    api.create_all(pod(f"{name}-before", schedulerName=name) for name in users)
    await_bound(api)

    second = account_with(api, "second", "cluster-admin")
    token_file.write_text(second)
    api.delete("/api/v1/namespaces/default/serviceaccounts/first")
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": first}}
    eventually(lambda: not api.create(review)["status"].get("authenticated"))
    api.create_all(pod(f"{name}-after", schedulerName=name) for name in users)
    await_bound(api, timeout_s=20)
    assert not any(token in process.log() for token in (first, second) for process in processes)


def test_pods_are_bound_through_a_socks_proxy(plane, api):
    path = plane.write_kubeconfig("socks", {"token": plane.token})
    content = json.loads(path.read_text())
    with tunnel("socks5", plane.port) as (address, asked):
        content["clusters"][0]["cluster"]["proxy-url"] = f"socks5://{LOGIN}@{address}"
        path.write_text(json.dumps(content))
        process = plane.start_cranesched(f"--kubeconfig={path}")
        api.create_all([node("a"), pod("before")])
        await_bound(api)
        api.create(pod("after"))  # This one arrives by the watch.
        assert await_bound(api) == {"before": "a", "after": "a"}
    assert set(asked) == {f"127.0.0.1:{plane.port}"}
    assert not any(secret in process.log() for secret in (LOGIN, PASSWORD))


def test_a_failure_to_connect_is_one_clear_line(plane):
    closed = f"https://127.0.0.1:{free_ports(1)[0]}"
    certificate, key = plane.authority.issue("nobody")
    broken = plane.folder / "broken.kubeconfig"
    broken.write_text("token: secret-value\n users: [")
    cases = {
        f"cannot reach the API server at {closed}": plane.write_kubeconfig(
            "a", {"token": "x"}, server=closed
        ),
        "refused our credentials": plane.write_kubeconfig("b", {"token": "secret-value"}),
        'User "nobody" cannot list': plane.write_kubeconfig(
            "c", {"client-certificate": str(certificate), "client-key": str(key)}
        ),
        "no such file": plane.folder / "absent",
        "line 2: invalid YAML": broken,
    }
    processes = {text: plane.start_cranesched(f"--kubeconfig={path}") for text, path in cases.items()}
    for text, process in processes.items():
        assert process.popen.wait(60) == 1
        (line,) = process.log().splitlines()
        assert text in line
        assert "secret-value" not in line
