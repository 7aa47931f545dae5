"""Servers in processes of their own, so that each one's CPU time is counted alone."""

import asyncio
import socket
import sys
from contextlib import AsyncExitStack, asynccontextmanager


@asynccontextmanager
async def connections_to(script, *sides):
    """Run `script SIDE DESCRIPTOR` for each side, and give a connection to each."""
    async with AsyncExitStack() as stack:
        connections = []
        for side in sides:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            command = [sys.executable, script, side, str(listener.fileno())]
            server = await asyncio.create_subprocess_exec(*command, pass_fds=[listener.fileno()])
            stack.push_async_callback(server.wait)
            stack.callback(server.kill)
            connections.append(await asyncio.open_connection(*listener.getsockname()))
            stack.callback(connections[-1][1].close)
            listener.close()  # or a server that fails to start would leave the request waiting
        yield connections
