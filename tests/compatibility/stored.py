"""One build stores a state, the other reads and continues it, and the first reads the result."""

import time
from collections import Counter
from itertools import count
from pathlib import Path

from builds import Build, Process, agree, expect

# Names with bytes that a key escapes, and one that is long enough to be hashed.
ODD_NAMES = ["a:b%c#d", "caf\u00e9 \t", "x" * 66]


def case_keys_and_their_servers(first: Build, second: Build) -> None:
    names = [*ODD_NAMES, *(f"name{index}" for index in range(100))]
    where = "--namespace 'shop: 1' --family 'likes%'"
    first.run(f"counter feed {where}", lines=names)
    second.prints(f"counter get {where} " + " ".join(f"'{name}'" for name in names),
                  "\n".join("1" for _ in names))


def case_updated_values(first: Build, second: Build) -> None:
    ours, theirs = first.start_client(), second.start_client()
    incarnation = ours.ask("value v 0").split()[2]
    # Two writes in a row make each client work from its cache, which the other then outdates.
    for version, client in enumerate([ours, theirs, theirs, ours, ours, theirs], start=2):
        expect(client.ask("value v 0"), f"{version} {version} {incarnation}", "the update")
    ours.ask("value v delete")
    expect(theirs.ask("value v read"), "0 0 0", "the deleted value")
    reborn = theirs.ask("value v 3600000")
    expect(reborn.split()[:2], ["1", "1"], "the value after its deletion")
    expect(reborn.split()[2] == incarnation, False, "it kept its incarnation")
    expect(ours.ask("value v read"), reborn, "the value after its deletion")
    ours.ask("value v 20")
    time.sleep(0.03)
    expect(theirs.ask("value v read"), "0 0 0", "the expired value")


def case_a_value_with_more_writers_than_records(first: Build, second: Build) -> None:
    for version, build in enumerate([first] * 34 + [second, first], start=1):
        expect(build.start_client().ask("value v 0").split()[:2], [str(version)] * 2, "the update")


def case_limiter_history_and_receipts(first: Build, second: Build) -> None:
    subject = "api user --rule hour=10/1h --rule day=500/1d"
    first.prints(f"limit hit {subject} --cost 4 --id a", "allowed 6 0")
    first.prints(f"limit hit {subject} --cost 5 --id b", "allowed 1 0")
    second.prints("limit peek api user --rule 500/1d", "allowed 491 0")
    wait_ms = second.report(f"limit hit {subject} --cost 2", exits=1)["retry_after_ms"]
    expect(3_480_000 < wait_ms <= 3_600_000, True, f"{wait_ms} ms is just under an hour")
    second.prints("limit refund api user a", "4")
    second.prints(f"limit hit {subject} --cost 2 --id c", "allowed 3 0")
    first.prints("limit refund api user a", "0", exits=1)
    first.prints("limit refund api user b", "5")
    first.prints("limit refund api user c", "2")
    first.prints(f"limit hit {subject} --cost 10", "allowed 0 0")
    second.run("limit reset api user")
    first.prints(f"limit hit {subject}", "allowed 9 0")


def case_a_long_limiter_history(first: Build, second: Build) -> None:
    client = first.start_client()
    for _ in range(300):
        client.ask("hit user 1000/1h")
    second.prints("limit hit default user --rule 1000/1h", "allowed 699 0")
    first.prints("limit peek default user --rule 1000/1h", "allowed 699 0")


def items(start: int, end: int) -> list[str]:
    return [f"item {index}" for index in range(start, end)]


def answers(build: Build, arguments: str, lines: list[str], exits: int = 0) -> Counter[str]:
    return Counter(build.run(arguments, exits, lines).split())


def continue_filter(first: Build, second: Build, settings: str) -> None:
    create = f"bloom create f --error-rate 1e-9 {settings}"
    first.run(create)
    expect(answers(first, "bloom add f", items(0, 2000)), {"new": 2000}, "the first adds")
    second.run(create)
    # How much memory a filter takes is an estimate, which a release may improve.
    agree(first, second, "bloom info f", but="bytes")
    expect(answers(second, "bloom add f", items(0, 4000)), {"seen": 2000, "new": 2000}, "the adds")
    expect(answers(first, "bloom check f", items(0, 5000), exits=1),
           {"present": 4000, "absent": 1000}, "the checks")

    first.run("bloom save f saved")
    second.run("bloom load copy saved")
    expect(answers(second, "bloom add copy", items(0, 4500)), {"seen": 4000, "new": 500},
           "the adds to the loaded filter")
    second.run("bloom save copy saved")
    second.run("bloom load f saved")
    expect(answers(first, "bloom check f", items(0, 5000), exits=1),
           {"present": 4500, "absent": 500}, "the checks of the replaced filter")

    # Neither build may bring back a filter that the other has dropped.
    second.run("bloom drop f")
    first.run("bloom check f item", exits=4)
    first.run(create)
    expect(answers(second, "bloom check f", items(0, 100), exits=1), {"absent": 100}, "the checks")


def case_a_fixed_filter(first: Build, second: Build) -> None:
    continue_filter(first, second, "--capacity 5000 --fixed")


def case_a_growing_filter(first: Build, second: Build) -> None:
    continue_filter(first, second, "--capacity 100")


def case_a_windowed_filter(first: Build, second: Build) -> None:
    continue_filter(first, second, "--capacity 5000 --window 1h")
    first.run("dedup brief --create --capacity 100 --window 100ms", lines=["item"])
    time.sleep(0.2)
    second.prints("bloom add brief item", "new")


def case_a_filter_with_a_lost_page(first: Build, second: Build) -> None:
    first.run("dedup f --create --capacity 1000 --error-rate 1e-9", lines=items(0, 1000))
    incarnation = int(first.report("bloom info f")["incarnation"], 16)
    first.site.evict(f"ck::bloom:f:{incarnation:x}:0")
    lost = answers(first, "bloom add f", items(0, 500), exits=4)["unknown"]
    expect(lost > 0, True, "the lost page held items")
    # Those adds have put a stand-in in the page's place, which must not pass for a sound page.
    expect(answers(second, "bloom check f", items(0, 500)), {"present": 500}, "the checks")
    expect(set(answers(second, "bloom check f", items(500, 1000), exits=4)),
           {"present", "unknown"}, "the checks")


def case_a_filter_that_one_build_makes_anew_beside_a_lost_header(first: Build,
                                                                 second: Build) -> None:
    create = "dedup f --create --capacity 20000 --error-rate 1e-9"
    first.run(create, lines=items(0, 1000))
    first.site.evict("ck::bloom:f")
    # A build that finds no copy of the header starts over. Both must then use the same filter.
    second.run(create, lines=items(0, 2000))
    agree(first, second, "bloom info f", but="bytes")
    expect(answers(first, "bloom check f", items(0, 2000)), {"present": 2000}, "the checks")


def case_counter_shards_and_merges(first: Build, second: Build) -> None:
    first.run("counter add c -1000 --shards 4")
    client = first.start_client()
    for _ in range(50):
        client.ask("count c 2")
    first.prints("counter merge c", "-900 0 1")
    first.run("counter add c 5")
    agree(first, second, "counter get c")
    second.prints("counter get c --merged", "-900")
    second.run("counter add c 2000 --shards 8")
    second.prints("counter merge c", "1105 0 2")
    client.ask("count c 1")
    first.reports("counter merge c", total=1106, n=3, shards=8, lost=False)


def case_a_counter_through_loss_and_restore(first: Build, second: Build) -> None:
    first.run("counter add c 7 --shards 2")
    first.prints("counter merge c", "7 0 1")
    first.site.evict("ck::count:default:c:1")
    first.prints("counter merge c", "7 0 2", exits=4)
    second.prints("counter get c", "7", exits=4)
    second.prints("counter restore c 100 --epoch 3", "100 3 0")
    first.run("counter restore c 1 --epoch 2", exits=3)
    first.run("counter add c")
    second.prints("counter merge c", "101 3 1")


def build_with_loader(first: Build, second: Build) -> Build:
    """Such a build can also make a counter while a server is down."""
    return first if first.start_client().ask("load probe 0") != "-" else second


def case_a_counter_that_a_loader_has_seeded(first: Build, second: Build) -> None:
    loader = build_with_loader(first, second).start_client()
    first.run("counter add c 7")
    expect(loader.ask("load c 100"), "107", "the loaded total")
    second.run("counter add c 1 --shards 2")
    first.prints("counter merge c", "108 2 1")
    agree(first, second, "counter get c")
    first.site.evict("ck::count:default:c")
    second.prints("counter merge c", "8 0 1", exits=4)
    expect(loader.ask("load c 100"), "108", "the total after the loss of the base")
    first.prints("counter get c", "108")
    second.prints("counter merge c", "108 1 1")


def case_a_counter_made_while_a_server_was_down(first: Build, second: Build) -> None:
    site, client = first.site, first.start_client()
    newer = build_with_loader(first, second)
    for name in (f"c{index}" for index in count()):
        key = f"ck::count:default:{name}"
        second.run(f"counter add {name} 0 --shards 2")
        client.ask(f"count {name} merge")
        for _ in range(2):
            client.ask(f"count {name} 50")
        distant = Path(site.socket_with(f"{key}:1"))
        if str(distant) not in (site.socket_with(key), site.socket_with(f"{key}:0")):
            break

    def make_again_without_the_server() -> None:
        site.evict(key)
        site.evict(f"{key}:0")
        hidden = distant.rename(site.directory / "hidden")
        newer.run(f"counter add {name} 1")
        hidden.rename(distant)

    make_again_without_the_server()
    for build in first, second:
        build.prints(f"counter get {name}", "51", exits=4)
    first.prints(f"counter merge {name}", "51 0 1", exits=4)
    second.prints(f"counter get {name} --merged", "51", exits=4)

    site.tell_servers("flush_all")
    second.run(f"counter add {name} 0")
    make_again_without_the_server()
    second.prints(f"counter get {name}", "1")
    first.run(f"counter add {name} 2 --shards 2")
    second.prints(f"counter merge {name}", "3 0 1")
    agree(first, second, f"counter get {name}")


def hold(build: Build, options: str) -> tuple[Process, int]:
    """Holds the lock until the process is finished, and gives its token."""
    holder = build.start(f"lock run job {options} -- sh -c 'echo $CASKIT_FENCE; cat'")
    return holder, int(holder.receive())


def take_after(build: Build, options: str, earlier: int) -> int:
    fence = int(build.run(f"lock run job {options} -- printenv CASKIT_FENCE"))
    expect(fence > earlier, True, f"token {fence} is above {earlier}")
    return fence


def case_held_and_kept_locks(first: Build, second: Build) -> None:
    holder, fence = hold(first, "--lease 1m --label 'host 1'")
    second.prints("lock show job", f"held {fence} 60000 0 host 1")
    second.run("lock run job -- true", exits=75)
    second.run("lock forget job", exits=1)
    holder.finish()
    second.prints("lock show job", f"free {fence} 0 0 ", exits=1)
    fence = take_after(second, "--hold 1h --label nightly", fence)
    agree(second, first, "lock show job")
    first.prints("lock run job -- echo ran", "", exits=75)
    expect(first.run("lock show job").split()[:2], ["kept", str(fence)], "the kept lock")


def case_guarded_locks(first: Build, second: Build) -> None:
    guard = "--guard --lease 1s"
    first.run(f"lock run job {guard} --wait 0s -- true", exits=75)
    second.prints("lock show job", "recovering 0 1000 1000 ")
    holder, fence = hold(second, f"{guard} --label doomed")
    first.prints("lock show job", f"held {fence} 1000 1000 doomed")
    first.run("lock run job -- true", exits=3)
    holder.popen.kill()
    fence = take_after(first, guard, fence)
    second.prints("lock show job", f"free {fence} 0 1000 ", exits=1)
    second.run("lock forget job")
    first.run("lock run job -- true")


def case_a_lock_beside_a_queue_of_fair_waiters(first: Build, second: Build) -> None:
    holder, fence = hold(first, first.fair_if_known())
    waiter = second.start(f"lock run job {second.fair_if_known()} --wait 1m -- "
                          "sh -c 'echo $CASKIT_FENCE; cat'")
    for build in first, second:
        build.run(f"lock run job {build.fair_if_known()} --wait 100ms -- true", exits=75)
    holder.finish()
    expect(int(waiter.receive()) > fence, True, "the waiter's token is higher")
    agree(first, second, "lock show job")
    waiter.finish()
    take_after(first, first.fair_if_known(), fence)


def case_ids_with_a_clock_offset_or_spares(first: Build, second: Build) -> None:
    if not first.has_option("id next", "--clock-offset"):
        first, second = second, first
    take = "id next orders -n 10 --max-skew 100ms"
    outputs = [second.run(take), first.run(f"{take} --spare-ids 1000"), second.run(take),
               first.run(f"{take} --clock-offset 1d")]
    ids = [int(line) for output in outputs for line in output.split()]
    expect(ids, sorted(set(ids)), "the IDs")
    second.prints(take, "", exits=3)


def case_clock_ids(first: Build, second: Build) -> None:
    for bits in (63, 53):
        # A new name's IDs run ahead of the clock, so only the stored state keeps them in order.
        take = f"id next ids{bits} -n 100 --bits {bits} --max-skew 200ms"
        ids = [int(line) for build in (first, second, first) for line in build.run(take).split()]
        expect(ids, sorted(set(ids)), "the IDs")
        agree(first, second, f"id time {ids[0]} --bits {bits}")
        second.run(f"id next ids{bits} --bits {bits} --max-skew 300ms", exits=3)


def case_durable_ids_and_their_state_file(first: Build, second: Build) -> None:
    take = "id next orders --state-file orders.ids --start 1000"
    first.prints(f"{take} -n 2", "1000\n1001")
    second.prints(take, "1002")
    first.prints(take, "1003")
    second.run("id next orders", exits=3)
    for build, after_the_range in (second, "2000"), (first, "3000"):
        first.site.tell_servers("flush_all")
        build.prints(take, after_the_range)


def case_open_and_checked_out_carts(first: Build, second: Build) -> None:
    add = "cart add c tea 2 --price 450 --attributes green --op-id click"
    first.prints(f"{add} --ttl 40d", "tea 2 450")
    agree(first, second, "cart info c")
    second.reports("cart show c", sku="tea", quantity=2, unit_price=450, attributes="green")
    second.prints(add, "tea 2 450")
    second.run("cart add c cup --op-id click", exits=2)
    incarnation = first.report("cart info c")["incarnation"]
    lines = "tea 2 450\ncup 1 0"
    second.prints(f"cart add c cup --if-incarnation {incarnation} --if-version 1", lines)
    days_left = (first.report("cart info c")["expires_at_ms"] / 1000 - time.time()) / 86400
    expect(round(days_left), 40, "the cart's lifetime in days")

    first.prints("cart checkout c --op-id order", lines)
    agree(first, second, "cart info c")
    second.prints("cart checkout c --op-id order", lines)
    second.run("cart checkout c --op-id another", exits=1)
    second.run("cart add c tea", exits=1)
    second.prints("cart reopen c", lines)
    first.run("cart checkout c --op-id order", exits=1)
    first.run("cart delete c")
    second.run("cart show c", exits=1)


def case_merging_carts(first: Build, second: Build) -> None:
    """The first build crashes at each step of a merge in turn, until one merge gets through."""
    apart, merged = "tea 1 100", "tea 2 100"
    finished_by_second = 0
    for step in count(1):
        guest, user = f"guest{step}", f"user{step}"
        client = first.start_client()
        for line in f"cart {guest} tea", f"cart {user} tea", f"crash after {step}":
            client.ask(line)
        outcome = client.ask(f"merge {guest} {user}")
        before = second.run(f"cart show {user}")
        # Any call on a merging cart finishes the merge, here one that is refused in either case.
        second.run(f"cart clear {guest} --if-incarnation {1:016x}", exits=1)
        after = second.run(f"cart show {user}")
        finished_by_second += (before, after) == (apart, merged)
        if after == merged:
            second.run(f"cart add {guest} cup --op-id {guest}", exits=2)
        second.prints(f"cart merge {guest} {user} --op-id {guest}", merged)
        first.prints(f"cart merge {guest} {user}", merged)
        first.run(f"cart show {guest}", exits=1)
        if outcome != "crashed":
            break
    expect(finished_by_second > 0, True, "a crash left a merging cart")
