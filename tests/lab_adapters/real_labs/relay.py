"""A TCP relay on loopback that can lose one request or one reply."""

import socket
import threading
from contextlib import suppress


class Relay:
    """Passes bytes between its own port and a server's, and keeps what the clients sent."""

    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.heard = bytearray()
        self.struck = threading.Event()
        self._fault = None
        self._sockets, self._silenced = [], []
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_request(self, marker):
        """Break the next connection that sends these bytes, before the server has them."""
        self._fault = marker, False

    def withhold_reply(self, marker):
        """Deliver the next request with these bytes, and then pass nothing back until `cut`."""
        self._fault = marker, True

    def cut(self):
        _hang_up(*self._silenced)

    def close(self):
        _hang_up(self._listener, *self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._server_port))
                except OSError:
                    _hang_up(client)
                    continue
                self._sockets += [client, server]
                for pump in (self._requests, self._replies):
                    threading.Thread(target=pump, args=(client, server), daemon=True).start()

    def _requests(self, client, server):
        sent = b""
        with suppress(OSError):
            while data := client.recv(65536):
                self.heard += data
                sent = sent[-100:] + data
                if self._fault and self._fault[0] in sent:
                    (_, deliver), self._fault = self._fault, None
                    self.struck.set()
                    if not deliver:
                        break
                    self._silenced.append(client)
                server.sendall(data)
        _hang_up(client, server)

    def _replies(self, client, server):
        with suppress(OSError):
            while data := server.recv(65536):
                if client not in self._silenced:
                    client.sendall(data)
        if client not in self._silenced:
            _hang_up(client, server)


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
