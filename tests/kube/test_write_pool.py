import asyncio
import ssl
from contextlib import asynccontextmanager, closing

import pytest
from yarl import URL

from cranesched.kube.credentials import Access
from cranesched.kube.transport import NoAnswerError, Request, Response
from cranesched.kube.write_pool import WritePool
from cranesched.sandbox.processes import free_ports

OK = b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\nok"
POST = Request("POST", "/api/x", b"{}", timeout_s=5)


def pool_for(port):
    server = f"http://127.0.0.1:{port}/cluster"
    return WritePool(
        Access(server, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), None, None, "Bearer t"), URL(server)
    )


@asynccontextmanager
async def answering(*answers):
    """A pool, and the requests that each connection got. None hangs up."""
    script, connections = list(answers), []

    async def serve(reader, writer):
        requests = []
        connections.append(requests)
        with closing(writer):
            while script and (request := await reader.read(4096)):
                requests.append(request)
                if (answer := script.pop(0)) is None:
                    return
                writer.write(answer)
            await reader.read()

    async with await asyncio.start_server(serve, "127.0.0.1") as server:
        with closing(pool_for(server.sockets[0].getsockname()[1])) as pool:
            yield pool, connections


async def test_answers_of_every_framing_share_one_connection():
    chunked = b"HTTP/1.1 429 Slow\r\nretry-after: 7\r\nTransfer-Encoding: chunked\r\n\r\n"
    chunked += b"1\r\na\r\n1\r\nb\r\n0\r\n\r\n"
    async with answering(chunked, b"HTTP/1.1 100 Continue\r\n\r\n" + OK) as (pool, connections):
        assert [await pool.send(POST), await pool.send(POST)] == [
            Response(429, b"ab", 7),
            Response(201, b"ok"),
        ]
    ((request, _),) = connections
    assert request.startswith(b"POST /cluster/api/x HTTP/1.1\r\n")
    assert b"\r\nAuthorization: Bearer t\r\n" in request
    assert request.endswith(b"Content-Length: 2\r\n\r\n{}")


@pytest.mark.parametrize("answer", [None, b"", b"SSH-2.0\r\n", OK[:-1]])
async def test_a_connection_that_gave_no_answer_is_not_used_again(answer):
    async with answering(answer, OK) as (pool, connections):
        with pytest.raises(NoAnswerError) as raised:
            await pool.send(Request("POST", "/", timeout_s=0.3))
        assert raised.value.maybe_sent
        assert (await pool.send(POST)).ok
    assert len(connections) == 2


async def test_nor_is_one_whose_request_was_cancelled_or_that_the_server_will_close():
    last = OK.replace(b"Created\r\n", b"Created\r\nConnection: close\r\n")
    async with answering(b"", last, OK) as (pool, connections):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.send(POST), 0.3)
        assert (await pool.send(POST)).ok
        assert (await pool.send(POST)).ok
    assert len(connections) == 3


async def test_a_refused_connection_sent_nothing():
    with pytest.raises(NoAnswerError) as raised:
        await pool_for(free_ports(1)[0]).send(POST)
    assert not raised.value.maybe_sent
