"""A release stores a state, and today's build reads and continues it. Counters have their own."""

import time
from collections import Counter
from itertools import count

from private_servers import wait_until

from builds import Build, Process, agree, expect, since


def case_updated_values(old: Build, new: Build) -> None:
    writer, reader = old.start_client(), new.start_client()
    writer.ask("value kept 3600000")
    # The second write in a row pins its writer's record.
    incarnation = writer.ask("value kept 3600000").split()[2]
    deleted = writer.ask("value deleted 0").split()[2]
    writer.ask("value deleted delete")
    writer.ask("value expired 20")
    time.sleep(0.03)
    for version in 3, 4:
        expect(reader.ask("value kept 0"), f"{version} {version} {incarnation}", "the update")
    expect(reader.ask("value expired read"), "0 0 0", "the expired value")
    expect(reader.ask("value deleted read"), "0 0 0", "the deleted value")
    reborn = reader.ask("value deleted 0").split()
    expect(reborn[:2], ["1", "1"], "the value after its deletion")
    expect(reborn[2] == deleted, False, "it kept its incarnation")


def case_a_value_with_more_writers_than_records(old: Build, new: Build) -> None:
    for version, build in enumerate([old] * 34 + [new, new], start=1):
        expect(build.start_client().ask("value v 0").split()[:2], [str(version)] * 2, "the update")


def continue_subject(old: Build, new: Build, option: str) -> None:
    subject = "api user --rule hour=20/1h --rule day=500/1d"
    old.run(f"limit hit {subject} {option} --cost 4 --id a")
    # A journal is folded at its eighth record, so it gets a head with verdicts, and more records.
    for _ in range(10):
        old.run(f"limit hit {subject} {option}")
    old.run(f"limit hit {subject} {option} --cost 3 --id undone")
    old.prints("limit refund api user undone", "3")
    old.prints(f"limit hit {subject} {option} --cost 5 --id b", "allowed 1 0")
    old.run(f"limit hit {subject} {option} --cost 2", exits=1)

    new.prints("limit peek api user --rule 500/1d", "allowed 481 0")
    wait_ms = new.report(f"limit hit {subject} --cost 2", exits=1)["retry_after_ms"]
    expect(3_480_000 < wait_ms <= 3_600_000, True, f"{wait_ms} ms is just under an hour")
    new.prints("limit refund api user a", "4")
    new.prints("limit refund api user b", "5")
    new.attempt("limit refund api user undone")
    new.prints(f"limit hit {subject} {option} --cost 10", "allowed 0 0")
    new.run("limit reset api user")
    new.prints(f"limit hit {subject}", "allowed 19 0")


def case_limiter_history_and_receipts(old: Build, new: Build) -> None:
    continue_subject(old, new, "")


@since("1.1.0")
def case_a_limiters_journal(old: Build, new: Build) -> None:
    continue_subject(old, new, "--journal")


def case_a_long_limiter_history(old: Build, new: Build) -> None:
    client = old.start_client()
    for _ in range(300):
        client.ask("hit user 1000/1h")
    new.prints("limit hit default user --rule 1000/1h", "allowed 699 0")


@since("1.1.0")
def case_the_windows_of_limits(old: Build, new: Build) -> None:
    spend = """
from caskit.limits import Storage
storage, year = Storage("caskit://" + SERVERS), 365 * 86400
fixed = storage.incr("user", 3600, amount=3)
moving = storage.acquire_entry("user", 7, 3600, amount=3)
sliding = storage.acquire_sliding_window_entry("user", 7, year, amount=3)
previous, _, current, _ = storage.get_sliding_window("user", year)
print(fixed, moving, storage.get_moving_window("user", 7, 3600)[1], sliding, previous + current)
print(int(storage.get_expiry("user")))
"""
    counts, ends_at = old.python(spend).splitlines()
    expect(counts, "3 True 3 True 3", "the counts")
    expect(new.python(spend), f"6 True 6 True 6\n{ends_at}", "the counts and the window's end")
    expect(new.python(spend), f"9 False 6 False 6\n{ends_at}", "the counts and the window's end")


def items(start: int, end: int) -> list[str]:
    return [f"item {index}" for index in range(start, end)]


def answers(build: Build, arguments: str, lines: list[str], exits: int = 0) -> Counter[str]:
    return Counter(build.run(arguments, exits, lines).split())


def continue_filter(old: Build, new: Build, settings: str) -> None:
    create = f"--error-rate 1e-9 {settings}"
    for name in "f", "dropped":
        old.run(f"bloom create {name} {create}")
        expect(answers(old, f"bloom add {name}", items(0, 2000)), {"new": 2000}, "the first adds")
    old.run("bloom save f saved")
    old.run("bloom drop dropped")

    # How much memory a filter takes is an estimate, which a release may improve.
    agree(old, new, "bloom info f", but="bytes")
    new.run(f"bloom create f {create}")
    new.run("bloom load copy saved")
    for name in "f", "copy":
        expect(answers(new, f"bloom add {name}", items(0, 4000)), {"seen": 2000, "new": 2000},
               f"the adds to {name}")
        expect(answers(new, f"bloom check {name}", items(0, 5000), exits=1),
               {"present": 4000, "absent": 1000}, f"the checks of {name}")

    new.run("bloom check dropped item", exits=4)
    new.run(f"bloom create dropped {create}")
    expect(answers(new, "bloom check dropped", items(0, 9), exits=1), {"absent": 9}, "the checks")


def case_a_fixed_filter(old: Build, new: Build) -> None:
    continue_filter(old, new, "--capacity 5000 --fixed")


def case_a_growing_filter(old: Build, new: Build) -> None:
    continue_filter(old, new, "--capacity 100")


def case_a_windowed_filter(old: Build, new: Build) -> None:
    continue_filter(old, new, "--capacity 5000 --window 1h")
    old.run("dedup brief --create --capacity 100 --window 100ms", lines=["item"])
    time.sleep(0.2)
    new.prints("bloom add brief item", "new")


def case_a_filter_with_a_lost_page(old: Build, new: Build) -> None:
    old.run("dedup f --create --capacity 1000 --error-rate 1e-9", lines=items(0, 1000))
    incarnation = int(old.report("bloom info f")["incarnation"], 16)
    old.site.evict(f"ck::bloom:f:{incarnation:x}:0")
    lost = answers(old, "bloom add f", items(0, 500), exits=4)["unknown"]
    expect(lost > 0, True, "the lost page held items")
    # Those adds have put a stand-in in the page's place, which must not pass for a sound page.
    expect(answers(new, "bloom check f", items(0, 500)), {"present": 500}, "the checks")
    expect(set(answers(new, "bloom check f", items(500, 1000), exits=4)),
           {"present", "unknown"}, "the checks")


@since("1.1.0")
def case_the_copies_of_a_lost_header(old: Build, new: Build) -> None:
    create = "dedup f --create --capacity 20000 --error-rate 1e-9"
    old.run(create, lines=items(0, 1000))
    old.site.evict("ck::bloom:f")
    expect(new.run(create, lines=items(0, 2000)).splitlines(), items(1000, 2000), "the new lines")


def hold(build: Build, options: str) -> tuple[Process, int]:
    """Holds the lock until the process is finished, and gives its token."""
    holder = build.start(f"lock run job {options} -- sh -c 'echo $CASKIT_FENCE; cat'")
    return holder, int(holder.receive())


def take_after(build: Build, options: str, earlier: int) -> int:
    fence = int(build.run(f"lock run job {options} -- printenv CASKIT_FENCE"))
    expect(fence > earlier, True, f"token {fence} is above {earlier}")
    return fence


def case_held_and_kept_locks(old: Build, new: Build) -> None:
    holder, fence = hold(old, "--lease 1m --label 'host 1'")
    new.prints("lock show job", f"held {fence} 60000 0 host 1")
    new.run("lock run job -- true", exits=75)
    new.run("lock forget job", exits=1)
    holder.finish()
    new.prints("lock show job", f"free {fence} 0 0 ", exits=1)
    take_after(new, "", fence)

    old.run("lock run nightly --hold 1h --label cron -- true")
    agree(old, new, "lock show nightly")
    new.prints("lock run nightly -- echo ran", "", exits=75)


def case_guarded_locks(old: Build, new: Build) -> None:
    guard = "--guard --lease 1s"
    old.run(f"lock run job {guard} --wait 0s -- true", exits=75)
    new.prints("lock show job", "recovering 0 1000 1000 ")
    holder, fence = hold(old, f"{guard} --label doomed")
    holder.popen.kill()
    new.prints("lock show job", f"held {fence} 1000 1000 doomed")
    new.run("lock run job -- true", exits=3)
    fence = take_after(new, guard, fence)
    new.prints("lock show job", f"free {fence} 0 1000 ", exits=1)


@since("1.1.0")
def case_a_queue_of_fair_waiters(old: Build, new: Build) -> None:
    holder, fence = hold(old, "--fair")
    waiter = old.start("lock run job --fair --wait 1m -- true")
    wait_until(lambda: old.site.has("ck::lockwait:default:job"), "the waiter's ticket")
    waiter.popen.kill()
    holder.finish()
    # The lock is free, but the dead waiter is first in line until its ticket is dropped.
    new.run("lock run job --fair -- true", exits=75)
    take_after(new, "--fair --wait 1m", fence)


def expect_rising(outputs: list[str]) -> None:
    ids = [int(line) for output in outputs for line in output.split()]
    expect(ids, sorted(set(ids)), "the IDs")


def case_clock_ids(old: Build, new: Build) -> None:
    for bits in (63, 53):
        # A new name's IDs run ahead of the clock, so only the stored state keeps them in order.
        take = f"id next ids{bits} -n 100 --bits {bits} --max-skew 200ms"
        outputs = [old.run(take), new.run(take)]
        expect_rising(outputs)
        agree(old, new, f"id time {outputs[0].split()[0]} --bits {bits}")
        new.run(f"id next ids{bits} --bits {bits} --max-skew 300ms", exits=3)


@since("1.1.0")
def case_ids_with_spares_or_a_clock_offset(old: Build, new: Build) -> None:
    take = "id next orders -n 10 --max-skew 100ms"
    expect_rising([old.run(f"{take} --spare-ids 1000"), new.run(take)])
    take = "id next invoices -n 10 --max-skew 100ms"
    expect_rising([build.run(f"{take} --clock-offset 1d") for build in (old, new)])
    new.prints(take, "", exits=3)


def case_durable_ids_and_their_state_file(old: Build, new: Build) -> None:
    take = "id next orders --state-file orders.ids --start 1000"
    old.prints(f"{take} -n 2", "1000\n1001")
    new.prints(take, "1002")
    new.run("id next orders", exits=3)
    new.site.tell_servers("flush_all")
    new.prints(take, "2000")


def case_open_checked_out_and_deleted_carts(old: Build, new: Build) -> None:
    add = "tea 2 --price 450 --attributes green --op-id click"
    for cart in "open", "frozen", "deleted":
        old.prints(f"cart add {cart} {add} --ttl 40d", "tea 2 450")
    old.run("cart checkout frozen --op-id order")
    old.run("cart delete deleted")

    agree(old, new, "cart info open")
    new.reports("cart show open", sku="tea", quantity=2, unit_price=450, attributes="green")
    new.prints(f"cart add open {add}", "tea 2 450")
    new.run("cart add open cup --op-id click", exits=2)
    incarnation = old.report("cart info open")["incarnation"]
    new.prints(f"cart add open cup --price 9 --if-incarnation {incarnation} --if-version 1",
               "tea 2 450\ncup 1 9")
    days_left = (new.report("cart info open")["expires_at_ms"] / 1000 - time.time()) / 86400
    expect(round(days_left), 40, "the cart's lifetime in days")

    agree(old, new, "cart info frozen")
    new.prints("cart checkout frozen --op-id order", "tea 2 450")
    new.run("cart checkout frozen --op-id another", exits=1)
    new.run("cart add frozen tea", exits=1)
    new.run("cart complete frozen --op-id order")

    new.prints(f"cart add deleted {add}", "")
    new.run("cart show deleted", exits=1)


@since("1.1.0")
def case_lapsing_and_completed_checkouts(old: Build, new: Build) -> None:
    for cart, lapse in ("lapsed", "1ms"), ("paying", "1h"), ("paid", "1h"):
        old.run(f"cart create {cart} tea 2 450 --op-id restore")
        old.run(f"cart update {cart} tea --quantity 3 --op-id click")
        old.run(f"cart checkout {cart} --op-id pay --lapse {lapse}")
    old.run("cart complete paid --op-id pay")

    new.reports("cart info lapsed", state="open", version=4)
    new.run("cart complete lapsed --op-id pay", exits=1)
    new.prints("cart update lapsed tea --quantity 3 --op-id click", "tea 3 450")
    agree(old, new, "cart info paying")
    for cart in "paying", "paid":
        new.run(f"cart complete {cart} --op-id pay")
        new.prints(f"cart create {cart} tea 2 450 --op-id restore", "")


def finish_merges(old: Build, new: Build, job: str, options: str, merged: str) -> None:
    """The release crashes at each step of a merge in turn, until one merge gets through."""
    finished_by_new = 0
    for step in count(1):
        guest, user = f"guest{step}", f"user{step}"
        client = old.start_client()
        for line in *[f"cart {guest} tea"] * 2, f"cart {user} tea", f"crash after {step}":
            client.ask(line)
        outcome = client.ask(f"{job} {guest} {user}")
        before = new.run(f"cart show {user}")
        # Any call on a merging cart finishes the merge, here one that is refused in either case.
        new.run(f"cart clear {guest} --if-incarnation {1:016x}", exits=1)
        after = new.run(f"cart show {user}")
        finished_by_new += (before, after) == ("tea 1 100", merged)
        if after == merged:
            new.run(f"cart add {guest} cup --op-id {guest}", exits=2)
        new.prints(f"cart merge {guest} {user} {options} --op-id {guest}", merged)
        new.run(f"cart show {guest}", exits=1)
        if outcome != "crashed":
            break
    expect(finished_by_new > 0, True, "a crash left a merging cart")


def case_merging_carts(old: Build, new: Build) -> None:
    finish_merges(old, new, "merge", "", "tea 3 100")


@since("1.1.0")
def case_merges_with_terms(old: Build, new: Build) -> None:
    finish_merges(old, new, "merge-by-max", "--on-conflict max --into-existing", "tea 2 100")


@since("1.1.0")
def case_a_cluster_and_its_unfinished_change(old: Build, new: Build) -> None:
    carts = [f"cart{number}" for number in range(12)]
    sockets = old.site.sockets
    old.servers = ",".join(sockets[:2])
    for cart in carts:
        old.run(f"cart add {cart} tea 1 --price 5")
    old.run("cluster init")

    # Only the record can lead from one member to the carts on the other.
    new.servers = sockets[0]
    for cart in carts:
        new.prints(f"--cluster cart add {cart} tea", "tea 2 5")

    changer = old.start(f"cluster change {old.site.servers}")
    wait_until(lambda: "announced" in old.attempt("cluster show").stdout, "the change")
    changer.popen.kill()
    new.run(f"cluster change {old.site.servers}")
    new.servers = sockets[2]
    for cart in carts:
        new.prints(f"--cluster cart show {cart}", "tea 2 5")
