#include <harness/shell.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void sound_servers_are_fit_and_keep_their_data(void **state) {
    server_set(&fixture.servers[0], "theirs", "1", 1);
    assert_prints(
        shell("caskit doctor --timeout 20s | awk -F'\\t' '$3 == \"ok\" && $2 != "
              "\"reachable\" && $2 != \"automove\" { print $2 }' | sort | uniq -c | xargs"),
        0,
        "3 expiry 3 idle_timeout 3 item_size 3 key_dump 3 load 3 memory 3 one_winner 3 order 3 "
        "tokens\n");
    assert_non_null(server_with("theirs"));
    char *keys = server_keys(&fixture.servers[1]);
    *strchrnul(keys, '\n') = '\0';
    assert_in_range(server_ttl(&fixture.servers[1], keys), 1, 71);
    free(keys);
}

static const shell_result *examine_server(const char *flags) {
    server examined;
    server_start(&examined, flags);
    const shell_result *result =
        shell("caskit doctor --timeout 20s --servers %s | cut -f2-", examined.address);
    server_stop(&examined);
    return result;
}

static void each_note_says_what_to_change(void **state) {
    const shell_result *lax = examine_server("-I 512k -o idle_timeout=60");
    assert_int_equal(lax->exit_code, 0);
    const char *advice[] = {"with -M", "with -I 1m", "with -F", "longest lease in seconds plus 3",
                            "remove -o idle"};
    for (size_t i = 0; i < COUNT(advice); i++) {
        assert_contains(lax->out, advice[i]);
    }
    const shell_result *strict = examine_server("-M -F -o temporary_ttl=61,slab_automove=0");
    assert_contains(strict->out, "evictions\tok\teviction is off");
    assert_contains(strict->out, "flush\tok");
    assert_contains(strict->out,
                    "temp_lru\tok\tother items do not push out locks with a lease of up to 58 s\t");
    assert_contains(strict->out, "automove\tok\tthe slab automover is off");
}

static void temporary_ttl_is_not_called_safe_where_the_automover_drops_items(void **state) {
    bool drops = shell("(memcached -V; echo memcached 1.6.33) | sort -VC")->exit_code == 0;
    const shell_result *result = examine_server("-o temporary_ttl=300");
    assert_int_equal(result->exit_code, 0);
    assert_null(strstr(result->out, "safe"));
    assert_contains(result->out, drops ? "temp_lru\tnote" : "temp_lru\tok");
    assert_contains(result->out, drops ? "automove\tnote" : "automove\tok");
    assert_int_equal(strstr(result->out, "-o slab_automove=0") != NULL, drops);
}

/* The advice on temporary_ttl rests on this. */
static void a_held_lock_has_a_ttl_of_at_most_its_lease_plus_3_s(void **state) {
    shell("caskit lock run l --lease 58s --timeout 20s --servers %s -- sh -c 'kill -KILL $PPID'",
          fixture.servers[0].address);
    char *keys = server_keys(&fixture.servers[0]);
    *strchrnul(keys, '\n') = '\0';
    assert_in_range(server_ttl(&fixture.servers[0], keys), 30, 61);
    free(keys);
}

static void a_server_without_a_key_dump_is_fit_and_says_what_it_cannot_do(void **state) {
    const char *const flags[] = {"-X", "-o no_lru_crawler", "-o no_modern"};
    for (size_t i = 0; i < COUNT(flags); i++) {
        const shell_result *result = examine_server(flags[i]);
        assert_int_equal(result->exit_code, 0);
        assert_contains(result->out, "key_dump\tnote\tit cannot list its keys, so a change of");
        assert_contains(result->out, "a sync of counters can miss some");
        assert_contains(result->out, "load\tok");
    }
}

static void a_server_that_has_refused_writes_needs_more_memory(void **state) {
    server full;
    server_start(&full, "-M -m 2");
    shell("for i in $(seq 60); do caskit cart add $i $(printf %%060000d 0) --servers %s; done",
          full.address);
    assert_contains(shell("caskit doctor --servers %s", full.address)->out, "memory\tnote");
    server_stop(&full);
}

static void a_server_without_cas_is_unfit(void **state) {
    const shell_result *result = examine_server("-C");
    assert_int_equal(result->exit_code, 3);
    assert_contains(result->out,
                    "tokens\tunfit\tCAS tokens are not issued\tstart memcached without");
}

static void one_dead_server_does_not_hide_the_others(void **state) {
    server_kill(&fixture.servers[0]);
    assert_prints(shell("caskit doctor --timeout 20s | grep -E 'unfit|load' | cut -f2,3"), 3,
                  "reachable\tunfit\nload\tok\nload\tok\n");
}

/* Accepts every write and every token, as a cache that only imitates memcached might. */
static void imitate_memcached(int fd, bool refuses_second_cas) {
    static const char value[] = " 0 1 7\r\nx\r\nEND\r\n";
    FILE *in = fdopen(fd, "r");
    char line[512];
    for (int cas_count = 0; in && fgets(line, sizeof line, in);) {
        if (strncmp(line, "gets ", 5) == 0) {
            dprintf(fd, "VALUE %.*s%s", (int)strcspn(line + 5, " \r"), line + 5, value);
        } else if (strncmp(line, "add ", 4) == 0 || strncmp(line, "cas ", 4) == 0) {
            cas_count += line[0] == 'c' ? 1 : 10;
            dprintf(fd, refuses_second_cas && cas_count == 11 ? "EXISTS\r\n" : "STORED\r\n");
        } else if (line[0] != '\xc0') {
            dprintf(fd, line[0] == 't' ? "TOUCHED\r\n" : "ERROR\r\n");
        }
    }
    _exit(0);
}

static const shell_result *examine_imitation(bool refuses_second_cas) {
    uint16_t port;
    int listener = listen_on_loopback(&port);
    pid_t pid = process_fork();
    for (int served = 0; pid == 0 && served < 100; served++) {
        int fd = accept(listener, NULL, NULL);
        if (process_fork() == 0) {
            imitate_memcached(fd, refuses_second_cas);
        }
        close(fd);
    }
    if (pid == 0) {
        _exit(1);
    }
    const shell_result *result =
        shell("caskit doctor --timeout 20s --servers 127.0.0.1:%u | grep unfit | cut -f2,4", port);
    process_kill(pid);
    close(listener);
    return result;
}

static void a_server_that_ignores_tokens_or_expiry_is_unfit(void **state) {
    assert_prints(examine_imitation(false), 3,
                  "one_winner\t2 of 2 connections won with one token\n");
    assert_prints(examine_imitation(true), 3, "expiry\tan expired value's token is accepted\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(sound_servers_are_fit_and_keep_their_data),
        TEST(each_note_says_what_to_change),
        TEST(temporary_ttl_is_not_called_safe_where_the_automover_drops_items),
        TEST(a_held_lock_has_a_ttl_of_at_most_its_lease_plus_3_s),
        TEST(a_server_without_a_key_dump_is_fit_and_says_what_it_cannot_do),
        TEST(a_server_that_has_refused_writes_needs_more_memory),
        TEST(a_server_without_cas_is_unfit),
        TEST(one_dead_server_does_not_hide_the_others),
        TEST(a_server_that_ignores_tokens_or_expiry_is_unfit),
    };
    return RUN_TESTS(tests, 3);
}
