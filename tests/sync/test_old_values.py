"""No add counts twice when old values come back, or when syncers place keys differently."""

import signal
import time

from private_servers import Memcached
from sync_case import SyncCase

POSTS = [f"post{number}" for number in range(30)]

# What release 1.1.0 stored after 5 adds to "a", with one shard of the mark 7. See the format page.
RELEASED_CHECKPOINT = "95" "01" "09" "05" "01" "92" "07" "05"


class OldValues(SyncCase):
    def end_claims(self) -> None:
        """As if the clients with another list had been gone for a while."""
        for server in self.servers:
            self.send(server, "delete ck::cluster:record:3")

    def test_a_list_is_changed_and_changed_back(self) -> None:
        for server in self.servers[:2] * 2 + self.servers[:1]:
            self.use(server)
            self.sync()
            self.assertEqual(self.rows(), self.expected)
            self.feed(*POSTS * 3)
            self.add("post0", -2)
            self.sync()
            self.assert_all_agree()

    def test_two_syncers_spell_their_lists_differently(self) -> None:
        spelled = self.environment["CASKIT_SERVERS"]
        self.feed(*POSTS * 3)
        for _ in range(4):
            self.sync()
            self.end_claims()
            self.sync("--servers", spelled.replace("127.0.0.1", "localhost"))
            self.end_claims()
            self.assertEqual(self.rows(), self.expected)
            self.feed(*POSTS)
        self.sync()
        self.assert_all_agree()

    def test_a_server_returns_warm_after_a_stand_in(self) -> None:
        warm = self.start_server("-e", str(self.directory / "memory"))
        self.use(warm, *self.servers[:2])
        self.feed(*POSTS * 3)
        self.sync()
        self.feed(*POSTS)  # Those on the warm server reach the table only after its return.
        warm.process.send_signal(signal.SIGUSR1)
        warm.process.wait()

        stand_in = self.start_server(port=warm.port)
        self.feed(*POSTS * 2)
        self.sync()
        stand_in.kill()
        time.sleep(1.1)  # memcached discards what was saved in the present second.
        warm.start()
        self.assertGreater(warm.stat("curr_items"), 0)
        self.sync()
        self.assert_all_agree()

    def test_a_shard_comes_back_behind_those_of_the_base(self) -> None:
        self.use(self.servers[0])
        self.add("a")
        self.sync()
        self.send(self.servers[0], f"set ck::count:default:a:2 7 0 19\r\n{2**62 + 8}")
        self.send(self.servers[0], "delete ck::feed:default:0")
        self.sync()
        self.expected["a"] = 9
        self.assert_all_agree()

    def test_a_checkpoint_of_release_1_1_goes_on(self) -> None:
        first, second = self.servers[:2]
        self.use(first)
        self.sync()
        self.sql(f"INSERT INTO likes VALUES ('a', 105, '{RELEASED_CHECKPOINT}')")
        self.send(first, f"set ck::count:default:a:0 7 0 19\r\n{2**62 + 8}")
        self.expected["a"] = 108
        for server in (first, second, first):
            self.use(server)
            self.add("a")
            self.sync()
            self.assert_all_agree()

    def leave_rows_as_release_1_1_would(self, server: Memcached) -> None:
        """Its checkpoint has only the shard that was seen last."""
        for name in POSTS:
            mark = int(self.send(server, f"get ck::count:default:{name}:0").split()[2])
            self.sql(f"UPDATE likes SET caskit_checkpoint = '950109030192ce{mark:08x}03' "
                     f"WHERE name = '{name}'")

    def test_a_server_returns_that_only_release_1_1_has_synced(self) -> None:
        first, second = self.servers[:2]
        for server in (first, second):
            self.use(server)
            self.feed(*POSTS * 3)
            self.sync()
        self.leave_rows_as_release_1_1_would(second)
        self.feed(*POSTS)
        self.sync()
        self.send(first, "delete ck::count:default:post1")
        self.use(first)
        self.assertEqual(self.live(*self.place())["post1"], 7)
        for _ in range(2):
            self.assertTrue(self.sync(code=4)["missed"])
            self.assertRegex(self.warnings, "row post.* release 1.1.0")
            self.assert_all_agree()
        self.feed(*POSTS)
        self.sync("--accept-missed")
        self.assert_all_agree()

    def test_a_row_of_release_1_1_takes_all_of_a_new_shard(self) -> None:
        self.use(self.servers[0])
        self.feed(*POSTS * 3)
        self.sync()
        self.leave_rows_as_release_1_1_would(self.servers[0])
        self.flush()
        self.feed(*POSTS)
        self.assertEqual(self.live(*self.place()), self.expected)
        self.finish(self.start_stepped())
        self.assert_all_agree()
        # A syncer dies after each of its merges in turn, before it can commit.
        steps = [step for step in self.steps() if not step.isdigit()]
        for moment in [2 * at for at, step in enumerate(steps) if step == "BEGIN"][:3]:
            self.flush()
            self.feed(*POSTS)
            self.finish(self.start_stepped(moment, signal.SIGKILL), -signal.SIGKILL)
            self.sync()
            self.assert_all_agree()
