"""Adds that were made, but of which the change feed could not be told."""

import select
import socket
import socketserver
import subprocess
import threading

from sync_case import SyncCase


class Notices(SyncCase):
    def start_relay_that_drops_notices(self) -> str:
        server = self.servers[0]

        class Relay(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with socket.create_connection((server.host, server.port)) as behind:
                    while True:
                        source = select.select([self.request, behind], [], [])[0][0]
                        data = source.recv(65536)
                        if not data:
                            return
                        # Neither command stores a key that is not there.
                        data = data.replace(b"add ck::feed:", b"replace ck::feed:")
                        data = data.replace(b":feed:", b":deaf:")
                        (self.request if source is behind else behind).sendall(data)

        relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        self.addCleanup(relay.server_close)
        self.addCleanup(relay.shutdown)
        return f"--servers=127.0.0.1:{relay.server_address[1]}"

    def test_they_exit_5_and_are_found_after_the_next_add(self) -> None:
        self.environment["CASKIT_SERVERS"] = self.servers[0].address
        self.sync()
        relay = self.start_relay_that_drops_notices()
        self.counter("add", "a", "5", "--track-changes", relay, code=5)
        self.assertRegex(self.warnings, "adds that were made.*\n.*do not repeat")
        self.finish(self.start("feed", "--track-changes", relay, stdin=subprocess.PIPE), 5, "a\nb")
        self.assertRegex(self.warnings, "adds that were made.*\n.*do not repeat")
        self.assertNotIn("lines", self.warnings)
        self.sync()
        self.assertEqual(self.rows(), {})
        self.add("a", 0)
        self.add("b", 0)
        self.sync()
        self.expected = {"a": 6, "b": 1}
        self.assert_all_agree()

    def test_an_add_that_was_not_made_exits_3(self) -> None:
        self.counter("add", "a", "--track-changes", f"--servers={self.directory}/none", code=3)
        self.assertNotIn("were made", self.warnings)
