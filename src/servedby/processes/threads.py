"""The threads in which asyncio looks names up."""

import errno
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from servedby.core.shortages import shortage_behind


class Threads(ThreadPoolExecutor):
    """Lacking a thread, it raises OSError. On any other, mitmproxy leaves the client hanging."""

    def submit[**P, T](
        self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        try:
            return super().submit(work, *args, **kwargs)
        except RuntimeError as error:
            if shortage := shortage_behind(error):
                raise OSError(errno.EAGAIN, shortage.explanation) from error
            raise
