/* Compressed input, seen through `dedup` and `counter feed`. */
#include <harness/shell.h>

/* Each use has a filter of its own. */
#define DEDUP "caskit dedup $(mktemp -u) --create --capacity 99999 --error-rate 1e-9 --timeout 20s"

static const char *const compressors[] = {"gzip", "bzip2", "xz", "zstd", "pzstd -q"};

static void files_and_pipes_give_the_lines_inside(void **state) {
    for (size_t i = 0; i < COUNT(compressors); i++) {
        assert_prints(shell("printf '\\xef\\xbb\\xbfa\\nb\\na\\n' | %s | tee packed | " DEDUP
                            " && " DEDUP " packed && caskit counter feed packed",
                            compressors[i]),
                      0, "a\nb\na\nb\n");
        assert_prints(shell("%s </dev/null | " DEDUP, compressors[i]), 0, "");
    }
    assert_prints(shell("caskit counter get a b"), 0, "10\n5\n");
}

static void members_are_joined_even_within_a_line(void **state) {
    shell("seq 40000 >plain; split -db 100001 plain part");
    for (size_t i = 0; i < COUNT(compressors); i++) {
        assert_prints(
            shell("for part in part00 /dev/null part01 part02; do %s <$part; done | " DEDUP
                  " | cmp - plain",
                  compressors[i]),
            0, "");
    }
}

static void a_signature_may_arrive_in_pieces(void **state) {
    assert_prints(shell("echo a | xz >z; { head -c 2 z; sleep 0.1; tail -c +3 z; } | " DEDUP), 0,
                  "a\n");
}

static void text_that_begins_like_a_signature_stays_text(void **state) {
    assert_prints(shell("printf 'BZh9 is a word\\n' | " DEDUP " && printf '(' | " DEDUP), 0,
                  "BZh9 is a word\n(");
}

static void a_cut_off_file_is_an_error_and_gives_no_half_line(void **state) {
    static const char *const cuts[] = {"head -c 11 packed", "head -c 2000 packed",
                                       "head -c -1 packed", "cat packed; head -c 3 packed"};
    shell("seq 40000 >plain; caskit bloom create f --capacity 9");
    for (size_t i = 0; i < COUNT(compressors); i++) {
        shell("%s <plain >packed", compressors[i]);
        for (size_t j = 0; j < COUNT(cuts); j++) {
            assert_warns(shell("{ %s; } >cut; caskit bloom check f --json <cut >out", cuts[j]), 2,
                         "cannot read standard input: its compressed data is cut off");
            assert_prints(shell("cut -d'\"' -f8 out | cmp - <(head -$(wc -l <out) plain)"), 0, "");
        }
    }
}

/* The damage is to the checksum, as libarchive alone would not notice. */
static void a_damaged_member_is_an_error(void **state) {
    shell("echo a | gzip >whole; { head -c -8 whole; printf 1234; tail -c 4 whole; } >damaged");
    assert_warns(shell("cat damaged whole | " DEDUP), 4, "incorrect data check");
    assert_warns(shell("cat whole damaged | caskit counter feed"), 5, "incorrect data check");
}

static void a_slow_gzip_pipe_is_answered_at_once(void **state) {
    assert_prints(shell("echo b | gzip >b; { echo a | gzip; head -c 5 b; for i in $(seq 2000); do "
                        "[ -s out ] && tail -c +6 b && break; sleep 0.01; done; } | " DEDUP
                        " >out; cat out"),
                  0, "a\nb\n");
}

static void a_cut_after_some_lines_says_how_far_it_got(void **state) {
    const shell_result *result = shell("yes a | head -100000 | gzip | head -c -4 >cut; "
                                       "caskit counter feed cut --timeout 20s 2>err");
    assert_int_equal(result->exit_code, 5);
    assert_prints(shell("grep -c \"lines 1 to $(caskit counter get a) are counted\" err"), 0,
                  "1\n");
}

static void what_cannot_be_unpacked_is_named(void **state) {
    assert_warns(shell("printf 'PK\\3\\4rest' | caskit counter feed"), 2, "zip archive");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(files_and_pipes_give_the_lines_inside),
        TEST(members_are_joined_even_within_a_line),
        TEST(a_signature_may_arrive_in_pieces),
        TEST(text_that_begins_like_a_signature_stays_text),
        TEST(a_cut_off_file_is_an_error_and_gives_no_half_line),
        TEST(a_damaged_member_is_an_error),
        TEST(a_slow_gzip_pipe_is_answered_at_once),
        TEST(a_cut_after_some_lines_says_how_far_it_got),
        TEST(what_cannot_be_unpacked_is_named),
    };
    return RUN_TESTS(tests, 1);
}
