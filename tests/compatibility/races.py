"""Two processes of each build work on the same keys at once."""

import random
from collections import Counter
from typing import Callable

from builds import Build, Process, expect

RACERS = 4


def start_clients(first: Build, second: Build) -> list[Process]:
    return [build.start_client() for build in (first, second) * (RACERS // 2)]


def race(racers: list[Process], rounds: int,
         lines_for: Callable[[int, int], list[str]]) -> list[tuple[str, str]]:
    """Returns each line that was sent, with its answer. `lines_for` takes a round and a racer.

    Each round starts for all racers together, so none can finish before the others have begun.
    """
    answered = []
    for turn in range(rounds):
        batches = [lines_for(turn, racer) for racer in range(len(racers))]
        for racer, lines in zip(racers, batches):
            racer.send(lines)
        for racer, lines in zip(racers, batches):
            answered += [(line, racer.receive()) for line in lines]
    for racer in racers:
        racer.finish()
    return answered


def case_exactly_the_limit_is_admitted(first: Build, second: Build) -> None:
    # Each limit is more than one build asks for. Above 128 the history is stored more coarsely.
    limits = [100, 250] * 4
    hits = [f"hit user{turn} {limit}/1h" for turn, limit in enumerate(limits)]
    answered = race(start_clients(first, second), len(limits),
                    lambda turn, _: [hits[turn]] * (limits[turn] * 2 // 5))
    expect(Counter(line for line, answer in answered if answer == "allowed"),
           dict(zip(hits, limits)), "the admissions")


def case_each_line_is_new_once(first: Build, second: Build) -> None:
    def shuffled_items(turn: int, racer: int) -> list[str]:
        return [f"{turn} {item}" for item in random.Random(racer).sample(range(200), 150)]

    builds = (first, second) * (RACERS // 2)
    for name, settings in enumerate(["100", "5000 --fixed", "5000 --window 1h"]):
        create = f"bloom create {name} --error-rate 1e-9 --capacity {settings}"
        for creator in [build.start(create) for build in builds]:
            creator.finish()
        answered = race([build.start(f"bloom add {name}") for build in builds], 15, shuffled_items)
        expect(sorted(line for line, answer in answered if answer == "new"),
               sorted({line for line, _ in answered}), f"the new lines at capacity {settings}")


def case_counter_totals_are_exact(first: Build, second: Build) -> None:
    def adds_amid_upkeep(turn: int, racer: int) -> list[str]:
        adds = ["count c 3", "count c -1", "count c buffer"] * 10
        return [*adds, "count c grow" if racer == turn % RACERS else "count c merge", *adds]

    rounds = 12
    answered = race(start_clients(first, second), rounds, adds_amid_upkeep)
    merges = [answer for line, answer in answered if line.endswith("merge")]
    expect(len(set(merges)), len(merges), "different numbers of merges")
    for build in first, second:
        build.reports("counter get c", total=rounds * RACERS * 60, shards=rounds + 1, lost=False)


def case_a_lock_has_one_holder_and_rising_tokens(first: Build, second: Build) -> None:
    # The client itself fails if it meets a second holder.
    for guard in "plain", "guarded":
        answered = race(start_clients(first, second), 8, lambda *_: [f"lock {guard} {guard}"] * 3)
        path = first.site.directory / "tokens"
        tokens = [int(line) for line in path.read_text().split()]
        path.unlink()
        expect(len(tokens), len(answered), "the number of tokens")
        expect(tokens, sorted(set(tokens)), "the tokens")


def case_fair_and_unfair_commands_run_one_at_a_time(first: Build, second: Build) -> None:
    alone = "sh -c 'mkdir holder && echo $CASKIT_FENCE >>tokens && sleep 0.01 && rmdir holder'"
    runs = [(build, f"lock run job {build.fair_if_known()} --wait 1m -- {alone}")
            for build in (first, second)] * 10
    for process in [build.start(run) for build, run in runs]:
        process.finish()
    tokens = [int(line) for line in (first.site.directory / "tokens").read_text().split()]
    expect((len(tokens), tokens), (len(runs), sorted(set(tokens))), "the tokens")


def case_no_id_repeats(first: Build, second: Build) -> None:
    for take in "id clock -", "id durable state.ids":
        def take_after_loss(turn: int, racer: int) -> list[str]:
            if (turn, racer) == (5, 0):
                first.site.tell_servers("flush_all")
            return [take] * 100

        ids = [answer for _, answer in race(start_clients(first, second), 10, take_after_loss)]
        expect(len(set(ids)), len(ids), f"different IDs from '{take}'")


def case_no_cart_change_is_lost(first: Build, second: Build) -> None:
    def adds_and_a_merge(turn: int, racer: int) -> list[str]:
        guest = f"guest{turn}-{racer}"
        adds = ["cart user shared", f"cart user own{racer}"] * 5
        return [*adds, f"cart {guest} merged", f"merge {guest} user", *adds]

    rounds = 10
    answered = race(start_clients(first, second), rounds, adds_and_a_merge)
    expect({answer for _, answer in answered}, {"applied"}, "the outcomes")
    lines = [f"merged {rounds * RACERS} 100",
             *(f"own{racer} {rounds * 10} 100" for racer in range(RACERS)),
             f"shared {rounds * RACERS * 10} 100"]
    for build in first, second:
        expect(sorted(build.run("cart show user").splitlines()), lines, "the cart")


def case_no_update_is_lost(first: Build, second: Build) -> None:
    answered = race(start_clients(first, second), 10, lambda *_: ["value v 0"] * 50)
    expect(sorted(int(answer.split()[0]) for _, answer in answered),
           list(range(1, len(answered) + 1)), "the values that the updates wrote")
