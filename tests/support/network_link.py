"""A TCP proxy on loopback that simulates a slow link, and an address that moves."""

import socket
import threading
import time
from contextlib import suppress

from processes import PASSWORD

_BLOCK_BYTES = 8192


class NetworkLink:
    """Forwards each new connection to the current `target_port`.

    All connections share one link of `bytes_per_second`, if that is set.
    """

    def __init__(self, target_port, bytes_per_second=None):
        self.target_port = target_port
        self.forwarded_bytes = 0
        self._bytes_per_second = bytes_per_second
        self._link_lock = threading.Lock()
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def drop_connections(self):
        sockets, self._sockets = self._sockets, []
        _shut_down(sockets)

    def close(self):
        _shut_down([self._listener])
        self._listener.close()
        self.drop_connections()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self.target_port))
                self._sockets += [client, server]
                for pair in ((client, server), (server, client)):
                    threading.Thread(target=self._forward_data, args=pair, daemon=True).start()

    def _forward_data(self, source, destination):
        with source, suppress(OSError):
            while block := source.recv(_BLOCK_BYTES):
                with self._link_lock:
                    self.forwarded_bytes += len(block)
                    if self._bytes_per_second:
                        time.sleep(len(block) / self._bytes_per_second)
                destination.sendall(block)
        _shut_down([destination])


def _shut_down(sockets):
    for connection in sockets:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
