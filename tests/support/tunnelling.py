"""A corporate proxy that is itself reached over TLS."""

import asyncio
import threading
from contextlib import closing, contextmanager, suppress


@contextmanager
def tunnelling_proxy(tls, upstream_port):
    """Yields its URL. Every CONNECT leads to that port on loopback."""

    async def pump(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def tunnel(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", upstream_port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        with closing(runner.run(asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls))) as server:
            thread = threading.Thread(target=loop.run_forever, daemon=True)
            thread.start()
            try:
                yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
