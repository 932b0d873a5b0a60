"""A syncer is killed, or stands still, between any two of its statements."""

import itertools
import os
import signal

from sync_case import AFTER_SET_UP, SyncCase


class Crashes(SyncCase):
    def kill_at_each_step(self, after_flush: bool) -> None:
        self.add("old")
        self.sync()
        for moment in itertools.count(AFTER_SET_UP):
            before = self.rows()
            if after_flush:
                self.flush()
            self.feed("old", f"new{moment}")
            syncer = self.start_stepped(moment, signal.SIGKILL)
            syncer.communicate()
            self.assertIn(self.rows()["old"], (before["old"], before["old"] + 1))
            self.sync()
            self.assert_all_agree()
            if syncer.returncode != -signal.SIGKILL:
                break
        self.assertEqual(syncer.returncode, 0)
        self.assertGreater(moment, 30)

    def test_a_syncer_is_killed_at_each_step(self) -> None:
        self.kill_at_each_step(after_flush=False)

    def test_a_syncer_is_killed_at_each_step_of_repairing_a_loss(self) -> None:
        self.kill_at_each_step(after_flush=True)

    def test_a_syncer_is_killed_at_each_step_of_making_the_table(self) -> None:
        self.add("a")
        for moment in range(30):
            self.table = f"likes{moment}"
            self.finish(self.start_stepped(moment, signal.SIGKILL), -signal.SIGKILL)
            self.sync()
            self.assert_all_agree()
            for server in self.servers:
                self.send(server, "delete ck::feed:default:table")
        self.assertIn("BEGIN", self.steps())

    def test_a_flush_a_read_and_a_rival_come_between_any_two_steps(self) -> None:
        self.add("a")
        self.sync()
        gains = set()
        for moment in itertools.count(AFTER_SET_UP):
            before = self.rows()["a"]
            self.add("a", 100)
            syncer = self.start_stepped(moment, signal.SIGSTOP)
            state = os.waitid(os.P_PID, syncer.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if not state or state.si_code != os.CLD_STOPPED:
                break
            self.flush()
            self.assertIn(self.live(*self.place())["a"] - before, (0, 100))
            self.add("a")
            if moment % 4 < 2:
                # It fails if the stopped syncer holds the lock.
                self.start("sync", *self.place(), "--once", "--database-timeout=50ms").communicate()
            syncer.send_signal(signal.SIGCONT)
            self.finish(syncer)
            self.sync()
            gains.add(self.rows()["a"] - before)
            self.assertEqual(self.live(), self.rows())
        # The 100 are lost unless the syncer had read them before the flush.
        self.assertEqual(gains, {1, 101})
