"""The server, on this computer's loopback address alone."""

import socket
from types import FrameType

import uvicorn

from limbscope.core.errors import InputError
from limbscope.review.app import make_app
from limbscope.review.catalogue import Catalogue
from limbscope.review.guard import Guard
from limbscope.review.workspace import Workspace

LOOPBACK = "127.0.0.1"


class ReviewServer(uvicorn.Server):
    """Listens from the moment that it is made; `port` 0 takes any free one.

    `address` is the page with its token, and `first_visit` leads there once.
    """

    def __init__(self, catalogue: Catalogue, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((LOOPBACK, port))
        except OSError as error:
            raise InputError(f"port {port} cannot be used: {error}. Choose another.") from error
        # Else each small answer would wait 40 ms for the browser's acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = self._socket.getsockname()[1]
        self.workspace = Workspace(catalogue)
        guard = Guard(make_app(self.workspace), port)
        self.address = f"http://{LOOPBACK}:{port}/{guard.token}/"
        self.first_visit = f"http://{LOOPBACK}:{port}/{guard.ticket}"
        super().__init__(
            uvicorn.Config(
                guard, log_level="warning", lifespan="off", ws="none", proxy_headers=False
            )
        )

    def serve_until_ended(self) -> None:
        """Answer until Ctrl-C, or until `should_exit` is set."""
        try:
            self.run([self._socket])
        finally:
            self.workspace.close()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """End as usual. The signal is not raised again, so temporary files are still deleted."""
        self.force_exit, self.should_exit = self.should_exit, True
        self.workspace.stop()
