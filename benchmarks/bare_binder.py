"""Binds pods to nodes in turn and decides nothing. Its rate is the limit that the API server sets."""

import asyncio
import json
import ssl
import sys
from pathlib import Path

import aiohttp
import uvloop

from benchmarks.workloads import WORKLOADS, node_name

IN_FLIGHT = 32


async def bind_all(kubeconfig_path: str, workload_name: str) -> None:
    kubeconfig = json.loads(Path(kubeconfig_path).read_text())
    cluster, token = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]["token"]
    workload = WORKLOADS[workload_name]
    tls = ssl.create_default_context(cafile=cluster["certificate-authority"])
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    backlog = enumerate([workload.make_pod(index)["metadata"]["name"] for index in range(workload.pods)])

    async def work(session: aiohttp.ClientSession) -> None:
        for index, name in backlog:
            body = {"metadata": {"name": name}, "target": {"name": node_name(index % workload.nodes)}}
            async with session.post(
                f"/api/v1/namespaces/default/pods/{name}/binding", json=body, ssl=tls
            ) as reply:
                reply.raise_for_status()
                await reply.read()

    async with aiohttp.ClientSession(
        cluster["server"], headers={"Authorization": f"Bearer {token}"}
    ) as session:
        await asyncio.gather(*(work(session) for _ in range(IN_FLIGHT)))
    await asyncio.Event().wait()  # Like a scheduler, it stays until it is stopped.


if __name__ == "__main__":
    uvloop.run(bind_all(*sys.argv[1:]))
