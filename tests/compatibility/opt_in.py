"""Today's build stores a state that is opt-in, and a release meets it as the docs say."""

import time
from itertools import count

from builds import Build, expect


def case_updated_and_restored_carts(old: Build, new: Build) -> None:
    new.run("cart create c tea 2 450 cup 1 900 --op-id restore")
    new.run("cart update c tea --quantity 3 --op-id click")
    new.run("cart reprice c cup 950")
    old.prints("cart add c cup", "tea 3 450\ncup 2 950")
    old.run("cart set c tea 3 --op-id click", exits=2)
    new.run("cart add c tea --if-absent", exits=1)


def case_a_checkout_with_a_lapse(old: Build, new: Build) -> None:
    old.run("cart add c tea")
    new.run("cart checkout c --op-id pay --lapse 1ms")
    time.sleep(0.01)
    old.reports("cart info c", state="checked_out", version=2)
    old.run("cart add c tea", exits=1)
    old.run("cart checkout c --op-id pay", exits=2)
    new.reports("cart info c", state="open", version=3)
    old.prints("cart add c tea", "tea 2 0")

    new.run("cart checkout c --op-id undone --lapse 1h")
    old.run("cart reopen c")
    new.run("cart complete c --op-id undone", exits=1)
    old.run("cart checkout c --op-id plain")
    new.reports("cart info c", state="checked_out", lapses_at_ms=0)
    new.run("cart complete c --op-id plain")
    old.run("cart show c", exits=1)
    old.prints("cart add c cup", "cup 1 0")


def crash_amid_a_merge_by_max(new: Build, step: int) -> bool:
    """Merges guest{step} into user{step}, and returns whether the crash came before the end."""
    client = new.start_client()
    client.ask(f"crash after {step}")
    return client.ask(f"merge-by-max guest{step} user{step}") == "crashed"


def case_the_source_of_a_merge_by_max(old: Build, new: Build) -> None:
    refusals = 0
    for step in count(1):
        guest, user = f"guest{step}", f"user{step}"
        old.run(f"cart add {guest} tea 3")
        old.run(f"cart add {user} tea 2")
        crashed = crash_amid_a_merge_by_max(new, step)
        done = old.attempt(f"cart show {guest}")
        refusals += done.returncode == 3 and "damaged" in done.stderr
        expect(done.returncode in (0, 1) or "damaged" in done.stderr, True, done.stderr)
        old.run(f"cart add {user} cup")
        new.run(f"cart merge {guest} {user} --on-conflict max")
        old.prints(f"cart show {user}", "tea 3 0\ncup 1 0")
        old.prints(f"cart add {guest} pot", "pot 1 0")
        if not crashed:
            break
    expect(refusals > 0, True, "a crash left a sealed cart")


def case_such_a_source_that_was_a_target(old: Build, new: Build) -> None:
    ends = set()
    for step in count(1):
        guest, user = f"guest{step}", f"user{step}"
        old.run("cart add earlier tea 3")
        old.run(f"cart merge earlier {guest}")
        old.run(f"cart add {user} tea 2")
        crashed = crash_amid_a_merge_by_max(new, step)
        left = old.attempt(f"cart show {guest}").stdout.split()
        taken = old.run(f"cart show {user}")
        again = new.attempt(f"cart merge {guest} {user} --on-conflict max").returncode
        ends.add((" ".join(left), taken, again))
        if not crashed:
            break
    not_begun = ("tea 3 0", "tea 2 0", 0)
    given_up = ("tea 3 0", "tea 2 0", 5)
    merged = ("", "tea 3 0", 0)
    expect(ends, {not_begun, given_up, merged}, "the source, the target and the next merge's exit")


def case_an_old_merge_into_such_a_source(old: Build, new: Build) -> None:
    """Both merges crash at each of their steps, and the release then finishes its own."""
    for old_step in count(1):
        for new_step in count(1):
            earlier, guest, _ = carts = ["earlier", f"guest{new_step}", f"user{new_step}"]
            old.site.tell_servers("flush_all")
            client = old.start_client()
            for line in f"cart {earlier} tea", f"cart {guest} cup", f"crash after {old_step}":
                client.ask(line)
            old_crashed = client.ask(f"merge {earlier} {guest}") == "crashed"
            new_crashed = crash_amid_a_merge_by_max(new, new_step)
            old.attempt(f"cart show {earlier}")
            lines = "".join(new.attempt(f"cart show {cart}").stdout for cart in carts)
            expect(sorted(lines.splitlines()), ["cup\t1\t100", "tea\t1\t100"],
                   f"the lines after steps {old_step} and {new_step}")
            if not new_crashed:
                break
        if not old_crashed:
            break


def case_a_cluster_that_was_only_initialised(old: Build, new: Build) -> None:
    """Each key stays where the release looks for it, though today's client knows one member."""
    carts = [f"cart{number}" for number in range(12)]
    running = old.start_client()
    for cart in carts:
        running.ask(f"cart {cart} tea")
    new.run("cluster init")
    new.command[new.command.index(new.site.servers)] = new.site.sockets[0]
    for cart in carts:
        new.run(f"--cluster cart add {cart} cup")
        running.ask(f"cart {cart} pot")
        for build in old, new:
            build.prints(f"cart show {cart}", "tea 1 100\ncup 1 0\npot 1 100")
    new.run("cluster show")
