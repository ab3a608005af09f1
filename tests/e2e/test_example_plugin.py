"""The example plugin, installed by pip, in `cranesched run` on a real API server."""

from testkit.builders import node
from testkit.live.cluster import PODS, await_bound, await_condition
from testkit.outside_plugins import EXAMPLE, PAID, example_objects, pip_install


def test_it_filters_scores_and_annotates(plane, api, tmp_path, monkeypatch):
    pip_install(EXAMPLE, tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    api.create_all(example_objects())
    plane.start_cranesched(f"--config={(EXAMPLE / 'config.yaml').resolve()}", "--leader-elect=false")
    await_bound(api, "web")
    await_condition(api, "batch", "3 node(s) cost too much")
    api.create(node("node-d", labels={"example.com/price": "25"}))
    assert await_bound(api) == {"web": "node-c", "batch": "node-d"}
    paid = {pod["metadata"]["name"]: pod["metadata"]["annotations"][PAID] for pod in api.items(PODS)}
    assert paid == {"web": "40", "batch": "25"}
