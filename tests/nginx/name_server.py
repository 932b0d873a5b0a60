"""A name server on loopback, for nginx's `resolver`."""

import socket
import struct
import threading
import unittest
from socketserver import BaseRequestHandler, UDPServer


class NameServer(UDPServer):
    """Gives one IPv4 address for any name. With none, it stays silent."""
    address = ""
    questions = 0


class NameAnswer(BaseRequestHandler):
    server: NameServer

    def handle(self) -> None:
        query, channel = self.request
        self.server.questions += 1
        if self.server.address:
            header = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0)
            record = struct.pack("!HHHIH", 0xC00C, 1, 1, 1, 4)  # The question's name, for 1 s.
            channel.sendto(header + query[12:] + record + socket.inet_aton(self.server.address),
                           self.client_address)


def start_name_server(case: unittest.TestCase) -> tuple[NameServer, str]:
    """Returns it with the directive that names it. It ends with the test."""
    names = NameServer(("127.0.0.1", 0), NameAnswer)
    threading.Thread(target=names.serve_forever, args=(0.01,)).start()
    case.addCleanup(names.server_close)
    case.addCleanup(names.shutdown)
    return names, f"resolver 127.0.0.1:{names.server_address[1]} ipv6=off;"
