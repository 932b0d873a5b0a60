#include <harness/shell.h>

#include <sqlite3.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define RUN "caskit lock run job --timeout 20s "
#define ON_FOUR_HOSTS "for i in 1 2 3 4; do " RUN "--lease 2s --hold 1h %s -- echo ran & done; wait"
#define AWAIT(file) "until [ -s " file " ]; do sleep 0.01; done; "

/* Ignores SIGTERM, as does its child, whose process ID it notes. */
#define STUBBORN "sh -c 'trap \"\" TERM; sleep 30 & echo $! >child; wait'"

static pid_t start_run(const char *options, const char *command) {
    return process_start("caskit lock run job --servers %s %s -- %s 2>err", fixture.server_list,
                         options, command);
}

static pid_t await_child(void) {
    return (pid_t)strtol(shell(AWAIT("child") "cat child")->out, NULL, 10);
}

/* A zombie has ended too. */
static bool is_running(pid_t pid) {
    return shell("grep -qv ') Z' /proc/%d/stat", (int)pid)->exit_code == 0;
}

static void await_end(pid_t pid) {
    for (int64_t until_us = monotonic_us() + 15000000; is_running(pid); sleep_ms(20)) {
        require(monotonic_us() < until_us);
    }
}

static void the_command_gets_a_rising_token_its_arguments_and_its_input(void **state) {
    assert_prints(shell("for i in 1 2 3; do " RUN "-- printenv CASKIT_FENCE; done >fences; "
                        "sort -cnu fences && wc -l <fences"),
                  0, "3\n");
    assert_prints(shell(RUN "-- printf '%%s|' 'a b' '$HOME' --json --"), 0, "a b|$HOME|--json|--|");
    assert_prints(shell("caskit lock run --timeout 20s -- -a -- caskit lock show -- -a | cut -f1"),
                  0, "held\n");
    assert_prints(shell("echo input | " RUN "-- cat"), 0, "input\n");
    assert_prints(shell("ls /proc/self/fd >direct; " RUN "-- ls /proc/self/fd | diff - direct"), 0,
                  "");
}

static void it_exits_as_a_shell_would_and_releases(void **state) {
    assert_prints(shell(RUN "-- sh -c 'exit 42'"), 42, "");
    assert_prints(shell(RUN "-- sh -c 'kill -KILL $$'"), 128 + SIGKILL, "");
    assert_warns(shell(RUN "-- ./missing"), 127, "cannot run './missing'");
    assert_warns(shell("touch plain; " RUN "-- ./plain"), 126, "Permission denied");
    assert_prints(shell("trap '' CHLD; exec " RUN "-- sh -c 'exit 7'"), 7, "");
    assert_prints(shell("caskit lock show job | cut -f1"), 1, "free\n");
}

static void a_busy_lock_exits_75_and_names_its_holder(void **state) {
    assert_warns(shell(RUN "--label $'a\\nb' -- " RUN "-- touch ran"), 75, "held by a\\nb");
    assert_prints(shell("ls"), 0, "");
    assert_prints(shell(RUN "--label me -- caskit lock show job | cut -f1,3-"), 0,
                  "held\t30000\t0\tme\n");
    assert_prints(shell(RUN "--family other -- " RUN "-- echo apart"), 0, "apart\n");
}

static void waiting_commands_run_one_at_a_time(void **state) {
    assert_prints(shell("echo 0 >n; for i in $(seq 10); do " RUN "--wait 60s -- "
                        "sh -c 'n=$(cat n); sleep 0.01; echo $((n + 1)) >n' & done; wait; cat n"),
                  0, "10\n");
}

static void a_job_started_on_every_host_runs_once(void **state) {
    assert_prints(shell(ON_FOUR_HOSTS, ""), 0, "ran\n");
    assert_prints(shell(ON_FOUR_HOSTS, ""), 0, "");
    assert_prints(shell(ON_FOUR_HOSTS, "--guard --family guarded"), 0, "ran\n");
    assert_prints(shell(ON_FOUR_HOSTS, "--guard --family guarded"), 0, "");
}

static void the_lease_is_renewed_while_the_command_runs(void **state) {
    assert_warns(shell(RUN "--lease 1500ms -- " RUN "--wait 2s -- true"), 75, "busy");
}

static void signals_are_passed_to_the_whole_group(void **state) {
    pid_t run =
        start_run("--timeout 20s", "sh -c 'trap \"exit 9\" USR1; sleep 30 & echo $! >child; wait'");
    pid_t child = await_child();
    kill(run, SIGUSR1);
    assert_int_equal(process_wait(run), 9);
    require(!is_running(child));
    run = start_run("--timeout 20s", "sh -c 'echo >began; exec sleep 30'");
    shell(AWAIT("began"));
    kill(run, SIGTERM);
    assert_int_equal(process_wait(run), 128 + SIGTERM);
    assert_prints(shell("caskit lock show job | cut -f1"), 1, "free\n");
}

static void what_the_command_leaves_behind_is_stopped(void **state) {
    assert_prints(shell(RUN "-- sh -c 'sleep 30 & echo $! >child'"), 0, "");
    require(!is_running(await_child()));
}

static void a_loss_that_only_the_release_meets_is_a_warning(void **state) {
    pid_t run = start_run("--lease 1m --timeout 20s", "sh -c 'echo >began; " AWAIT("flushed") "'");
    shell(AWAIT("began"));
    server_flush(&fixture.servers[0]);
    shell("echo >flushed");
    assert_int_equal(process_wait(run), 0);
    assert_contains(shell("cat err")->out, "memcached lost the lock");
}

static void a_lost_lease_stops_the_whole_group(void **state) {
    pid_t run = start_run("--lease 2s", STUBBORN);
    pid_t child = await_child();
    server_flush(&fixture.servers[0]);
    assert_int_equal(process_wait(run), 4);
    require(!is_running(child));
    assert_contains(shell("cat err")->out, "memcached lost the lock");
}

/* The rival finds the lock on a second server, and so starts as early as the guard lets anyone. */
static void a_stalled_server_stops_the_command_before_the_lease_ends(void **state) {
    server fresh;
    server_start(&fresh, "");
    pid_t run = start_run("--lease 2s --timeout 1h", STUBBORN);
    pid_t child = await_child();
    server_pause(&fixture.servers[0]);
    const shell_result *rival =
        shell(RUN "--servers %s --guard --lease 2s -- grep -sv ') Z' /proc/%d/stat", fresh.address,
              child);
    server_stop(&fresh);
    assert_string_equal(rival->out, "");
    assert_string_equal(rival->err, "");
    assert_int_equal(process_wait(run), 4);
}

static void a_killed_or_stopped_caskit_leaves_no_command_running(void **state) {
    pid_t run = start_run("--lease 2s", STUBBORN);
    pid_t child = await_child();
    process_kill(run);
    await_end(child);

    shell("rm child");
    run = start_run("--lease 1s --family other", STUBBORN);
    child = await_child();
    kill(run, SIGSTOP);
    await_end(child);
    kill(run, SIGCONT);
    assert_int_equal(process_wait(run), 4);
}

/* Starts a script, whose first step `prefix` takes out of the script's process group. */
static pid_t start_apart(const char *options, const char *prefix, const char *family) {
    shell("rm -f child; echo 'echo $$ >child; exec sleep 30' >step; echo '%s sh step; true' >job",
          prefix);
    char all[128];
    snprintf(all, sizeof all, "%s --family %s", options, family);
    return start_run(all, "sh job");
}

static void work_in_another_group_or_session_ends_with_the_lease(void **state) {
    static const char *const prefixes[] = {"timeout 30", "setsid -w", "env -i setsid -w"};
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        pid_t run = start_apart("--lease 2s", prefixes[i], "lost");
        pid_t child = await_child();
        server_flush(&fixture.servers[0]);
        assert_int_equal(process_wait(run), 4);
        require(!is_running(child));
    }
    pid_t run = start_apart("--timeout 20s", "timeout 30", "killed");
    pid_t child = await_child();
    process_kill(run);
    await_end(child);
}

static void only_a_daemon_outlives_the_command(void **state) {
    shell("echo 'echo $$ >$1; exec sleep 30' >step");
    assert_prints(shell(RUN "-- sh -c 'timeout 30 sh step child & " AWAIT("child") "'"), 0, "");
    require(!is_running(await_child()));

    shell("rm child; " RUN "-- sh -c 'setsid -f sh step child; " AWAIT("child") "' &>/dev/null");
    pid_t daemon = await_child();
    require(is_running(daemon));
    kill(daemon, SIGKILL);
}

static void a_killed_watchdog_takes_the_command_with_it(void **state) {
    pid_t run = start_run("--timeout 20s", STUBBORN);
    pid_t child = await_child();
    assert_prints(
        shell("kill -KILL $(grep -ls '(caskit) . %d ' /proc/[0-9]*/stat | cut -d/ -f3)", (int)run),
        0, "");
    assert_int_equal(process_wait(run), 4);
    await_end(child);
}

static void settings_can_change_once_the_lock_is_forgotten(void **state) {
    assert_warns(shell(RUN "--guard --wait 0s -- true"), 75, "no history");
    assert_warns(shell(RUN "--guard --lease 1m -- true"), 3, "longest lease of 30000 ms");
    assert_prints(shell("caskit lock forget job"), 0, "");
    assert_warns(shell(RUN "-- caskit lock forget job"), 1, "held or kept");
    assert_prints(shell(RUN "-- true; caskit lock forget job; caskit lock show job --json"), 1,
                  "{\"state\":\"absent\",\"fence\":0,\"lease_ms\":0,\"max_lease_ms\":0,"
                  "\"label\":\"\"}\n");
}

static void wrong_usage_and_a_dead_server_run_nothing(void **state) {
    assert_warns(shell(RUN "touch ran"), 2, "put '--'");
    assert_warns(shell(RUN "--"), 2, "too few");
    assert_warns(shell("caskit lock run -- job touch ran"), 2, "put '--'");
    assert_warns(shell("caskit lock run -- job --"), 2, "put '--'");
    assert_warns(shell(RUN "--lease 0s -- touch ran"), 2, "--lease");
    assert_warns(shell(RUN "--lease 31d -- touch ran"), 2, "29 days");
    assert_warns(shell(RUN "--lease 2s --max-lease 1s -- touch ran"), 2, "longest");
    assert_warns(shell(RUN "--guard --lease 2s --max-lease 1s -- touch ran"), 2, "longest");
    assert_warns(shell(RUN "--servers $PWD/nothing --wait 1h -- touch ran"), 3, "/nothing");
    assert_prints(shell("ls"), 0, "");
}

static void the_minimal_example_takes_the_lock(void **state) {
    assert_prints(shell("minimal_lock $CASKIT_SERVERS | tr -d 0-9"), 0,
                  "working with token \ndone\n");
}

static void the_cron_example_runs_once_and_its_database_checks_the_token(void **state) {
    const char *job = "cron_job $CASKIT_SERVERS reports.db";
    assert_prints(shell("for i in 1 2 3 4; do %s & done | grep -c wrote", job), 0, "1\n");
    server_flush(&fixture.servers[0]);
    assert_prints(shell("%s", job), 0, "wrote the report\n");

    server_flush(&fixture.servers[0]);
    sqlite3 *database = NULL;
    require(sqlite3_open("reports.db", &database) == SQLITE_OK);
    require(sqlite3_exec(database, "UPDATE report SET fence = fence * 2", NULL, NULL, NULL) ==
            SQLITE_OK);
    sqlite3_close(database);
    assert_warns(shell("%s", job), 1, "a later holder has written");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_command_gets_a_rising_token_its_arguments_and_its_input),
        TEST(it_exits_as_a_shell_would_and_releases),
        TEST(a_busy_lock_exits_75_and_names_its_holder),
        TEST(waiting_commands_run_one_at_a_time),
        TEST(a_job_started_on_every_host_runs_once),
        TEST(the_lease_is_renewed_while_the_command_runs),
        TEST(signals_are_passed_to_the_whole_group),
        TEST(what_the_command_leaves_behind_is_stopped),
        TEST(a_loss_that_only_the_release_meets_is_a_warning),
        TEST(a_lost_lease_stops_the_whole_group),
        TEST(a_stalled_server_stops_the_command_before_the_lease_ends),
        TEST(a_killed_or_stopped_caskit_leaves_no_command_running),
        TEST(work_in_another_group_or_session_ends_with_the_lease),
        TEST(only_a_daemon_outlives_the_command),
        TEST(a_killed_watchdog_takes_the_command_with_it),
        TEST(settings_can_change_once_the_lock_is_forgotten),
        TEST(wrong_usage_and_a_dead_server_run_nothing),
        TEST(the_minimal_example_takes_the_lock),
        TEST(the_cron_example_runs_once_and_its_database_checks_the_token),
    };
    return RUN_TESTS(tests, 1);
}
