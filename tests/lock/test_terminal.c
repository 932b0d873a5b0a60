/* `lock run` under an interactive shell, on a terminal of the test's own. */
#include <harness/harness.h>

#include <poll.h>
#include <pty.h>
#include <string.h>
#include <unistd.h>
#include <utmp.h>

#define RUN "caskit lock run job --timeout 20s -- "
/* What the commands print differs from what is typed, which the terminal echoes. */
#define READER "sh -c 'echo ready$((1)); read line; echo got-$line'"
#define PROMPT "prompt> "

static int terminal;
static pid_t bash;
static char screen[16384];
static size_t screen_size;
static size_t screen_seen;

static void expect(const char *text) {
    const char *found;
    while (!(found = strstr(screen + screen_seen, text))) {
        ssize_t size = poll(&(struct pollfd){.fd = terminal, .events = POLLIN}, 1, 20000) > 0
                           ? read(terminal, screen + screen_size, sizeof screen - 1 - screen_size)
                           : 0;
        if (size <= 0) {
            fail_test(__FILE__, __LINE__, "'%s' did not come:\n%s", text, screen);
        }
        screen_size += (size_t)size;
        screen[screen_size] = '\0';
    }
    screen_seen = (size_t)(found - screen) + strlen(text);
}

static void type(const char *keys, const char *answer) {
    require(write(terminal, keys, strlen(keys)) == (ssize_t)strlen(keys));
    expect(answer);
}

static int open_shell(void **state) {
    int failed = fixture_set_up(state);
    int inside;
    require(openpty(&terminal, &inside, NULL, NULL, NULL) == 0);
    bash = process_fork();
    if (bash == 0) {
        close(terminal);
        login_tty(inside); // NOLINT(concurrency-mt-unsafe): a forked child has one thread
        execlp("env", "env", "HISTFILE=", "LC_ALL=C", "bash", "-c",
               "CASKIT_SERVERS=$0 PS1='" PROMPT "' exec bash --norc --noediting -b -i",
               fixture.server_list, (char *)NULL);
        die("bash");
    }
    close(inside);
    screen[0] = '\0';
    screen_size = screen_seen = 0;
    expect(PROMPT);
    return failed;
}

static int close_shell(void **state) {
    close(terminal);
    process_kill(bash);
    return fixture_tear_down(state);
}

static void a_command_can_read_the_terminal(void **state) {
    type(RUN READER "\n", "ready1");
    type("one\n", "got-one");
    expect(PROMPT);
    type(RUN READER " | cat\n", "ready1");
    type("two\n", "got-two");
    expect(PROMPT);
    type(RUN "caskit lock run inner -- " READER " | cat\n", "ready1");
    type("three\n", "got-three");
    expect(PROMPT);
}

static void a_script_gets_the_terminal_back(void **state) {
    type("(" RUN READER "; read line; echo after-$line)\n", "ready1");
    type("one\n", "got-one");
    type("two\n", "after-two");
    expect(PROMPT);
}

static void control_c_ends_the_command_and_releases(void **state) {
    const char *commands[] = {RUN READER "\n",
                              RUN "sh -c 'echo ready$((1)) >&2; exec sleep 30' >out\n"};
    for (size_t i = 0; i < COUNT(commands); i++) {
        type(commands[i], "ready1");
        type("\003", PROMPT);
        type("echo code-$?\n", "code-130");
        type("caskit lock show job\n", "free");
        expect(PROMPT);
    }
}

static void control_z_and_fg_work_as_for_any_job(void **state) {
    type(RUN READER "\n", "ready1");
    type("\032", "Stopped");
    type("fg\n", "caskit lock run");
    type("one\n", "got-one");
    expect(PROMPT);
    type(RUN READER " &\n", "Stopped");
    type("fg\n", "fg");
    type("two\n", "got-two");
    expect(PROMPT);
}

#define SHELL_TEST(function) cmocka_unit_test_setup_teardown(function, open_shell, close_shell)

int main(void) {
    const struct CMUnitTest tests[] = {
        SHELL_TEST(a_command_can_read_the_terminal),
        SHELL_TEST(a_script_gets_the_terminal_back),
        SHELL_TEST(control_c_ends_the_command_and_releases),
        SHELL_TEST(control_z_and_fg_work_as_for_any_job),
    };
    return RUN_TESTS(tests, 1);
}
