"""`skyleaf view`."""

import threading
import webbrowser
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any, Self
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from skyleaf.errors import SkyleafError
from skyleaf.paths import PathLike
from skyleaf.viewer.api import Api
from skyleaf.viewer.routes import application

_LOOPBACK = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64

    def server_bind(self) -> None:
        """Without looking up the computer's name, which asks the network and can take seconds."""
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()
        self.setup_environ()

    def handle_error(self, *_: Any) -> None:
        """A browser drops the requests for tiles that have left the screen. Bottle reports real faults."""


class _Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass


class Viewer:
    """A review page that is served at `url` until `close`, or the end of a `with` block."""

    def __init__(self, folder: Path, port: int) -> None:
        self._api = Api(folder)
        app = application(self._api)
        try:
            self._server = _Server((_LOOPBACK, port), _Handler)
        except (OSError, OverflowError) as error:
            raise SkyleafError(f"--port {port}: cannot be used ({error}); give another, or none.") from error
        self._server.set_app(app)
        self.url = f"http://{_LOOPBACK}:{self._server.server_port}/"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until it is closed, or Ctrl+C is pressed."""
        while self._thread.is_alive():
            self._thread.join(0.5)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        with self._api.lock:
            self._api.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Viewer: {self.url}>"


def view(folder: PathLike, *, port: int = 0, open_browser: bool = False) -> Viewer:
    """Serve the review page of a result folder, to this computer alone, and return at once.

    Port 0 takes any free one.
    """
    viewer = Viewer(Path(folder).resolve(), port)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
    return viewer
