/* Stored text stays text on a terminal, and a failed write names its cause. */
#include <harness/shell.h>

/* ESC, BEL, DEL, CSI as a character and as a bare byte, and a letter whose second byte is CSI's. */
#define RAW "a\x1b[2J\x07\x7f\xc2\x9b\x9b\xc4\x9b"
#define SHOWN "a\\x1b[2J\\x07\\x7f\\xc2\\x9b\\x9b\xc4\x9b"
#define SET_TEXT "export TEXT='" RAW "'; "
#define HOLDING "caskit lock run job --timeout 20s --label \"$TEXT\" -- "
#define ON_TERMINAL(command) "script -qec '" command "' /dev/null"

static void a_label_is_text_in_the_message_for_a_busy_lock(void **state) {
    assert_warns(shell(SET_TEXT HOLDING "caskit lock run job -- true"), 75, "held by " SHOWN "\n");
}

static void fields_are_text_on_a_terminal_and_unchanged_for_scripts(void **state) {
    assert_contains(shell(SET_TEXT HOLDING ON_TERMINAL("caskit lock show job"))->out,
                    "\t" SHOWN "\r\n");
    assert_prints(shell(SET_TEXT "caskit cart add c \"$TEXT\""), 0, RAW "\t1\t0\n");
    assert_prints(shell(ON_TERMINAL("caskit cart show c")), 0, SHOWN "\t1\t0\r\n");
}

static void json_escapes_every_control_character(void **state) {
    assert_contains(shell(SET_TEXT "caskit cart add c \"$TEXT\" --json")->out,
                    "\"a\\u001b[2J\\u0007\\u007f\\u009b\\udc9b\xc4\x9b\"");
}

static void names_are_text_in_messages(void **state) {
    assert_warns(shell(SET_TEXT "caskit counter feed \"$TEXT\""), 2, "open " SHOWN ": No such");
    assert_warns(shell(SET_TEXT "caskit lock run job -- \"$TEXT\""), 127, "'" SHOWN "'");
    assert_warns(shell("caskit counter add a $'1\\ncaskit: done'"), 2, "'1\\ncaskit: done'");
    assert_warns(shell(SET_TEXT "for i in 1 2; do echo \"$TEXT\" '- - [01/Mar/2024:10:00:00 +0000] "
                                "\"GET /\" 200 5'; done | caskit limit replay --rule 1/1s"),
                 0, "2  " SHOWN "\n");
}

static void a_full_disk_is_named_by_every_kind_of_output(void **state) {
    static const char *const commands[] = {
        "seq 50000 >in; caskit dedup f in --create --timeout 20s",
        "caskit bloom add f --json --timeout 20s <in",
        "caskit bloom check f --timeout 20s <in",
        "caskit bloom info f",
        "caskit cart add c tea",
        "caskit counter get $(seq 3000) --timeout 20s",
        "caskit id time $(seq 3000)",
        "caskit limit peek a b --rule 1/1s",
        "caskit lock show job",
        "caskit doctor --timeout 20s",
        "caskit manual",
        "caskit --help",
        "caskit dedup --help",
        "caskit --version",
    };
    for (size_t i = 0; i < COUNT(commands); i++) {
        assert_warns(shell("%s >/dev/full", commands[i]), 5,
                     "cannot write the output: No space left on device");
    }
}

static void a_limit_on_file_size_is_named(void **state) {
    assert_warns(shell("ulimit -c 0 -f 1; caskit manual >page"), 5, "File too large");
}

/* Descriptor 4 is a pipe that has no reader. */
#define READER_GONE "rm -f pipe; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; env --default-signal=PIPE "

static void a_reader_that_left_is_named_unless_nothing_is_lost(void **state) {
    assert_warns(shell("echo a >in; " READER_GONE "caskit dedup f in --create --capacity 9 >&4"), 5,
                 "Broken pipe");
    assert_warns(shell(READER_GONE "caskit cart add c tea >&4"), 5, "Broken pipe");
    assert_prints(shell(READER_GONE "caskit bloom check f a >&4; kill -l $?"), 0, "PIPE\n");
    assert_prints(shell(READER_GONE "caskit lock run job -- yes >&4; kill -l $?"), 0, "PIPE\n");
}

static void examples_whose_output_matters_name_a_full_disk(void **state) {
    assert_warns(shell("echo 1 | event_worker $CASKIT_SERVERS >/dev/full"), 1, "No space left");
    assert_warns(shell("order_numbers $CASKIT_SERVERS orders.db >/dev/full"), 1, "No space left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_label_is_text_in_the_message_for_a_busy_lock),
        TEST(fields_are_text_on_a_terminal_and_unchanged_for_scripts),
        TEST(json_escapes_every_control_character),
        TEST(names_are_text_in_messages),
        TEST(a_full_disk_is_named_by_every_kind_of_output),
        TEST(a_limit_on_file_size_is_named),
        TEST(a_reader_that_left_is_named_unless_nothing_is_lost),
        TEST(examples_whose_output_matters_name_a_full_disk),
    };
    return RUN_TESTS(tests, 1);
}
