/* Records and their keys, seen through `dedup`, `bloom add` and `bloom check`. */
#include <harness/shell.h>

#include <stdio.h>

#define CREATE "--create --capacity 1000 --error-rate 1e-9 --timeout 20s"
/* Each use has a filter of its own. */
#define DEDUP "caskit dedup $(mktemp -u) " CREATE
#define MARK "\xef\xbb\xbf"

/* A sanitizer reserves more than any cap allows. Its stack frames are many times as large, too. */
#define MEMORY_CAP                                                                                 \
    "if (ulimit -v 200000; caskit --version) >/dev/null 2>&1; then ulimit -v 200000; else ulimit " \
    "-s 65536; fi; "

static void write_file(const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const shell_result *dedup(const char *options, const char *input) {
    write_file("in", input);
    return shell(DEDUP " %s in", options);
}

static void z_ends_records_at_nul_only(void **state) {
    shell("printf 'a\\nb\\0a\\0a\\r\\0a\\nb\\0\\0c' >one; printf 'c\\0d' >two");
    assert_prints(shell(DEDUP " -z one two | tr '\\0' 0"), 0, "a\nb0a0a\r00c0d");
    assert_prints(
        shell("printf '{\\n\"a\":1}\\0{\"a\":\\n1}\\0' | " DEDUP " -z --json-key a | tr '\\0' 0"),
        0, "{\n\"a\":1}0");
    assert_warns(shell("seq 20000 | " DEDUP " -z"), 2, "record 1: it is over the limit of 65536");
}

static void json_records_are_printed_byte_for_byte(void **state) {
    assert_prints(dedup("--json-key e.id", MARK "{ \"e\" : {\"id\":\"\xc3\xa9/\"}, \"n\":1.50 }\r\n"
                                                "\r\n"
                                                "{\"e\":{\"id\":\"\\u00e9\\/\"}}\n"
                                                "{\"e.id\":\"\"}\n"
                                                "{\"e\":{\"id\":\"a\\u0000b\"}}\n"
                                                "{\"e\":{\"id\":\"a\\u0000c\"}}"),
                  0,
                  "{ \"e\" : {\"id\":\"\xc3\xa9/\"}, \"n\":1.50 }\r\n{\"e.id\":\"\"}\n"
                  "{\"e\":{\"id\":\"a\\u0000b\"}}\n{\"e\":{\"id\":\"a\\u0000c\"}}");
    assert_prints(dedup("--json-key .a.1", "{\"a\":[1,2]}\n{\"a\":[3,2]}\n"), 0, "{\"a\":[1,2]}\n");
}

static void a_json_value_has_one_exact_spelling(void **state) {
    static const char *const cases[][2] = {
        {"42", "42"},
        {"\"42\"", "42"},
        {"4.20e1", "42"},
        {"-0.0", "0"},
        {"-0", "0"},
        {"15E+2", "1500"},
        {"-0.00120", "-0.0012"},
        {"1234e-2", "12.34"},
        {"9007199254740993", "9007199254740993"},
        {"9007199254740993.0", "9007199254740993"},
        {"18446744073709551617", "18446744073709551617"},
        {"-123456789012345678901234567890", "-123456789012345678901234567890"},
        {"0.10000000000000000001", "0.10000000000000000001"},
        {"1.5e999", "15e998"},
        {"1e-99999999999999999999", "1e-99999999999999999999"},
        {"7, \"huge\": 1e999, \"text\": \"\\\\\\\" 1.0\"", "7"},
        {"\"1.0\", \"huge\": 99999999999999999999", "1.0"},
        {"true", "true"},
        {"1, \"k\": 2", "2"},
        {"{\"ab\": 1, \"a\": 2, \"ab\": {}, \"\xc3\xa9\": \"\\u001f\\b\\/\\\"\\u0000\"}",
         "{\"a\":\"2\",\"ab\":{},\"\xc3\xa9\":\"\\u001F\\b/\\\"\\u0000\"}"},
        {"{\"b\": [1.0, null], \"a\": \"\\u0078\"}", "{\"a\":\"x\",\"b\":[\"1\",null]}"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_prints(shell("caskit dedup f%zu " CREATE " --json-key k >/dev/null <<<'{\"k\": %s}' "
                            "&& caskit bloom check f%zu -- '%s'",
                            i, cases[i][0], i, cases[i][1]),
                      0, "present\n");
    }
}

static void odd_json_outside_the_key_costs_no_record(void **state) {
    const char *odd = "{\"id\":1,\"v\":NaN,\"w\":[Infinity, -Infinity ]}\n"
                      "{\"v\":\"\\ud83d\",\"\\udc00\":\"\\x22\",\"id\":2}\n"
                      "{\"agent\":\"caf\xe9\",\"id\":\"\xc3\xa9\"}\n"
                      "{\"id\":\"\xe9\"}\n{\"id\":\"\xe8\"}\n";
    write_file("odd", odd);
    write_file("clean", "{\"id\":1}\n{\"id\":2}\n{\"id\":\"\\u00e9\"}\n");
    assert_prints(shell(DEDUP " --json-key id odd clean odd"), 0, odd);
}

static void fields_of_a_key_stay_apart(void **state) {
    const char *json = "{\"a\":\"x\\ty\",\"b\":\"z\"}\n{\"a\":\"x\",\"b\":\"y\\tz\"}\n"
                       "{\"a\":\"x\\\\ty\",\"b\":\"z\"}\n{\"a\":\"xy\",\"b\":\"z\"}\n"
                       "{\"a\":\"x\",\"b\":\"yz\"}\n";
    assert_prints(dedup("--json-key a --json-key b", json), 0, json);
    /* The same values are the same item in each format. */
    shell("caskit dedup f " CREATE " --json-key a --json-key b in");
    assert_prints(
        shell("printf 'b,a\\nz,x\\ty\\n,x\\n' | caskit bloom add f --csv-key a --csv-key b"
              " && caskit bloom check f $'xy\\tz'"),
        0, "seen\nnew\npresent\n");
}

static void a_record_without_the_key_stops_unless_told_otherwise(void **state) {
    const char *json = "{\"k\":1}\n\n{\"k\":null}\n{}\n{\"k\":1}\n{\"k\":2}\n";
    const shell_result *result = dedup("--json-key k", json);
    assert_prints(result, 4, "{\"k\":1}\n");
    assert_contains(result->err, "in: line 3: 'k' is missing or null; --missing-key");
    assert_contains(result->err, "stopped after line 1 of in");
    assert_warns(dedup("--json-key other", json), 2, "in: line 1: 'other' is missing");
    assert_prints(dedup("--json-key k --missing-key pass", json), 0,
                  "{\"k\":1}\n{\"k\":null}\n{}\n{\"k\":2}\n");
    result = dedup("--json-key k --missing-key skip", json);
    assert_prints(result, 0, "{\"k\":1}\n{\"k\":2}\n");
    assert_contains(result->err, "without the key: 2 skipped");

    const char *csv = "n,k\n\"1\n1\",a\n2,\n3\n4,a\n";
    assert_warns(dedup("--csv-key k", csv), 4, "in: line 4: column 'k' is empty");
    assert_prints(dedup("--csv-key k --missing-key pass", csv), 0, "n,k\n\"1\n1\",a\n2,\n3\n");
    assert_prints(shell("caskit bloom create f --capacity 9; "
                        "caskit bloom add f --csv-key k --missing-key pass <in"),
                  0, "new\nkeyless\nkeyless\nseen\n");
    assert_prints(dedup("--csv-key k --missing-key pass --json", "n,k\n1,a\n2,\n3,a\n"), 0,
                  "{\"answer\":\"header\",\"record\":\"n,k\"}\n"
                  "{\"answer\":\"new\",\"item\":\"a\",\"record\":\"1,a\"}\n"
                  "{\"answer\":\"keyless\",\"record\":\"2,\"}\n");
}

static void what_is_not_json_lines_is_never_skipped(void **state) {
    const char *options = "--json-key k --missing-key skip";
    assert_warns(dedup(options, "{\n  \"k\": 1\n}\n"), 2, "jq -c .");
    assert_warns(dedup(options, "[{\"k\": 1}]\n"), 2, "not an object");
    assert_warns(dedup(options, "{\"k\": 1} {\"k\": 2}\n"), 2, "each record must be one object");
    assert_warns(dedup(options, "{\"k\": \"\\ud83d\"}\n"), 2, "'k' has half a surrogate pair");
    assert_warns(dedup(options, "{\"k\": [{\"\\udc00\": 1}]}\n"), 2, "half a surrogate pair");
    static const char *const broken[] = {
        "{\"k\":1,\"v\":{}",      "{\"k\":1,\"v\":[}",    "{\"k\":1,\"v\":[1}}", "{\"k\":1,}",
        "{\"k\":1 \"v\":2}",      "{\"k\":1,\"v\":}",     "{\"k\":1,\"v\":nul}", "{\"k\":1,v:2}",
        "{\"k\":\"a\":\"b\"}",    "{\"k\":1,\"v\":[1,]}", "{\"k\":1e}",          "{\"k\":-}",
        "{\"k\":1,\"v\":\"\t\"}", "{\"k\":1}}",           "{\"k\":1\xe9}",       "{\"k\":1\x01}",
    };
    for (size_t i = 0; i < COUNT(broken); i++) {
        assert_warns(dedup(options, broken[i]), 2, "not a whole JSON object");
    }
    assert_warns(dedup(options, "{\"k\": 1e999, \"b\": 01}\n"), 2, "not a whole JSON object");
}

static void csv_is_read_as_spreadsheets_save_it(void **state) {
    assert_prints(dedup("--csv-key Email", MARK "\"Email\";\"Note,\r\nlong\"\r\n"
                                                "a@x;\"one\r\n\r\n\"\"two\"\";\"\r\n"
                                                "\"a@x\";again\r\n"
                                                "\r\n;\r\n"
                                                " a@x;5\" disk;;\r\n"
                                                "\"b\"\"\";\r\nb\";x\r\nc"),
                  0,
                  MARK "\"Email\";\"Note,\r\nlong\"\r\na@x;\"one\r\n\r\n\"\"two\"\";\"\r\n"
                       " a@x;5\" disk;;\r\n\"b\"\"\";\r\nc");
    assert_prints(dedup("--csv-key email", "\nid\t Email \n1,2\ta\n3\ta\n"), 0,
                  "id\t Email \n1,2\ta\n");
    assert_prints(dedup("--csv-key k --csv-separator :", "K:k\n1:a\n2:a\n"), 0, "K:k\n1:a\n");
    assert_prints(dedup("--csv-key k", "n, \"k\"\n1, \"a, b\"\n2,\"a, b\" \n3, c\n4,c\n"), 0,
                  "n, \"k\"\n1, \"a, b\"\n3, c\n");
    assert_prints(dedup("--csv-key k", "k\nk\nk\n"), 0, "k\nk\n");
    assert_prints(dedup("--csv-key k", ""), 0, "");
}

static void a_title_that_names_the_key_does_not_pass_for_the_header(void **state) {
    assert_warns(dedup("--csv-key id", "Sorted by,id\n\nid,t\n1,x\n2,x\n"), 2, "a title");
    assert_warns(dedup("--csv-key email", "Email\n\nName,Email\nAnn,a\n"), 2, "a title");
    assert_prints(dedup("--csv-key id", "id,t\n\nid,t\n1,x\n\n2,id\n"), 0, "id,t\n1,x\n2,id\n");
    assert_prints(dedup("--csv-key id", "id,t\n1,id\n"), 0, "id,t\n1,id\n");
    assert_prints(dedup("--csv-key id", "id\n\nid\n"), 0, "id\nid\n");
}

static void such_a_title_needs_no_blank_line_to_be_noticed(void **state) {
    static const char *const files[] = {
        "Sorted by,id\nid,t\n1,x\n2,x\n",
        "Sorted by,id\r\nid,2024\r\n1,5\r\n2,5\r\n",
        "Sorted by,id\nid,line1\n1,x\n2,x\n",
        "Sorted by,id,,\nid,1,2,3\n1,5,5,5\n2,5,5,5\n",
        "Sorted by,id\n\"Full\nname\",id\nx,1\n",
        "Sorted by,id\nDate,2024-05-01\nid,t\n1,x\n2,x\n",
        "ID\nt,id\nx,1\n",
        "ID\nt;id\nx;1\ny;1\n",
        "ID\n\"t\"\t\"id\"\nx\t1\ny\t1\n",
        "ID,\nt,id\nx,1\nx,2\n",
    };
    for (size_t i = 0; i < COUNT(files); i++) {
        const shell_result *result = dedup("--csv-key id", files[i]);
        require(result->exit_code != 0);
        assert_contains(result->err, "may be a title and no header");
    }
    assert_prints(dedup("--csv-key email", "by,email\nemail,a@b\n"), 0, "by,email\nemail,a@b\n");
}

static void the_line_of_the_header_can_be_given(void **state) {
    assert_prints(dedup("--csv-key id --csv-header-line 2", "Sorted by,id\nid,t\n1,x\n2,x\n1,y\n"),
                  0, "id,t\n1,x\n2,x\n");
    assert_prints(dedup("--csv-key id --csv-header-line 3", "sep=:\n\"id\nt:id\nx:1\ny:1\n"), 0,
                  "t:id\nx:1\n");
    assert_prints(dedup("--csv-key id --csv-header-line 1", "id,t\nann,id\n"), 0, "id,t\nann,id\n");
    assert_warns(dedup("--csv-key id --csv-header-line 1", "Report\nid\n"), 2, "line 1 (--csv");
    assert_warns(dedup("--csv-key id --csv-header-line 9", "id\n1\n"), 2, "no column 'id'");
    assert_warns(dedup("--csv-key id --csv-header-line 0", "id\n"), 2, "from 1 on");
    assert_warns(dedup("--csv-header-line 1", "id\n"), 2, "needs --csv-key");
}

static void rows_above_the_header_are_left_out(void **state) {
    static const char *const above[] = {
        "Report\n\n",
        "Report\n",
        "Report,\r\n,\r\n",
        "From,1 May,to,2 May\n\n",
        "\"Best\" of 5\" tapes\n",
        "\"Two\nlines\"\n",
        "sep=,\n",
        "\"SEP=,\"\r\nA; b; c\n",
    };
    for (size_t i = 0; i < COUNT(above); i++) {
        write_file("above", above[i]);
        assert_prints(
            shell("printf 'id,t\\n1,x\\n1,y\\n' | cat above - >in; " DEDUP " --csv-key id in in"),
            0, "id,t\n1,x\n");
    }
    const shell_result *result = dedup("--csv-key id", MARK "Report\nMay\n\nid\n1\n");
    assert_prints(result, 0, MARK "id\n1\n");
    assert_contains(result->err, "rows above the header: 2 left out");
    assert_prints(dedup("--csv-key id", "```csv\nid\n1\n```\n"), 0, "id\n1\n");
    assert_prints(dedup("--csv-key id", "id\n```\nsep=,\n"), 0, "id\n```\nsep=,\n");
    assert_prints(dedup("--json-key id", "```\n// Exported\n{\"id\":1}\n```\n"), 0, "{\"id\":1}\n");
    assert_prints(dedup("--csv-key id", "sep=:\nt:id\nx:1\nsep=:\nt:id\ny:1\n"), 0, "t:id\nx:1\n");
    assert_prints(shell("caskit bloom create f --capacity 9; caskit bloom add f --csv-key id <in"),
                  0, "new\nseen\n");
}

static void cr_alone_ends_lines_too(void **state) {
    assert_prints(dedup("", "a\rb\r\ra\rb"), 0, "a\rb\r\r");
    assert_prints(dedup("--json-key k", "{\"k\":1}\r{\"k\":1 }\r{\"k\":2}\r"), 0,
                  "{\"k\":1}\r{\"k\":2}\r");
    assert_prints(
        dedup("--csv-key k", "Report\r\rn,k\r\"1\n1\",\"a\rb\"\r2,\"a\rb\"\r\n3,c\n4,c\r"), 0,
        "n,k\r\"1\n1\",\"a\rb\"\r3,c\n");
    assert_prints(dedup("--csv-key k --csv-quotes off", "n,k\r1,a\r2,a\r"), 0, "n,k\r1,a\r");
    /* Reads end amid CRLFs here, and the LFs come too late to settle how lines end. */
    assert_prints(
        shell(
            "{ seq 90000 | tr '\\n' '\\r'; seq 900000 | sed 's/$/\\r/'; } | "
            "caskit dedup big --create --timeout 20s | tr -s '\\r\\n' '\\n' | cmp - <(seq 900000)"),
        0, "");
    const shell_result *result = dedup("", "a\rb\na\rc\na\rb\n");
    assert_prints(result, 0, "a\rb\na\rc\n");
    assert_contains(result->err, "the CR in its first line counts as text");
}

static void several_csv_files_give_one_header(void **state) {
    write_file("one", "n,k\n1,a\n2,b");
    write_file("two", MARK "\"n\",\"k\"\r\n3,b\r\n4,c\r\n");
    write_file("other", "k,n\nd,5\n");
    const char *joined = "n,k\n1,a\n2,b\n4,c\r\n";
    assert_prints(shell(DEDUP " --csv-key k /dev/null one two"), 0, joined);
    assert_prints(shell("{ cat one; echo; cat two; } | " DEDUP " --csv-key k"), 0, joined);
    assert_warns(shell(DEDUP " --csv-key k one other"), 4, "other: line 1: the header has other");
}

static void csv_that_could_be_misread_is_refused(void **state) {
    assert_warns(dedup("--csv-key k", "Report\nn,kk\n1,2\n"), 2, "no column 'k'; the first row");
    assert_warns(shell("{ echo Report; echo n,kk; yes 1,2; } | " DEDUP " --csv-key k"), 2,
                 "be: n,kk");
    assert_warns(dedup("--csv-key k", "n,kind\n1,j\n2,k\n3,j\n"), 2,
                 "line 3: this row has 'k', but");
    assert_warns(dedup("--csv-key k", "k,k\n"), 2, "several columns named 'k'");
    assert_warns(dedup("--csv-key k", "n,k\n1,5,a\n"), 2, "line 2: the row has 3 fields");
    assert_warns(dedup("--csv-key k", "n,k\n\"1\"2,a\n\"3\",b\n"), 2, "line 2: text follows");
    assert_warns(dedup("--csv-key k", "n,k\n1,\"a\n2,b\n"), 2, "line 2: a quote is never closed");
    assert_warns(dedup("--csv-key k", "n,k\n1,\"a"), 2, "line 2: a quote is never closed");
    assert_warns(dedup("--csv-key k", "n,k\n1,a\r2,b\n"), 2, "CR outside quotes");
    assert_warns(shell("echo k | iconv -t UTF-16 | " DEDUP " --csv-key k"), 2, "UTF-16");
}

static void quotes_that_may_be_plain_text_need_an_option(void **state) {
    static const char *const cases[][2] = {
        {"id\tt\n1\tx\n1\t\"Open\n2\ty\n3\t27\"\n4\tz\n", "id\tt\n1\tx\n2\ty\n3\t27\"\n4\tz\n"},
        {"id|t\r\n1|\"Open\r\n2|27\"\r\n"},
        {"a\tb\tid\n\"Open\t27\"\t1\n"},
        {"id\tt\nHeroes\tx\n\"Heroes\"\ty\n"},
        {"id\tt\n\"\"\tx\n"},
        {"t\tid\nx\t\"Open\n27\"\t2\n"},
        {"id\tt\n1\t\"Weird\" Al\n"},
        {"id\tt\n1\t\"Open\n2\ty\n"},
        {"id,t\n1,\"Weird\" Al\n"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const shell_result *result = dedup("--csv-key id", cases[i][0]);
        require(result->exit_code == 2 || result->exit_code == 4);
        assert_contains(result->err, "--csv-quotes");
        assert_prints(dedup("--csv-key id --csv-quotes off", cases[i][0]), 0,
                      cases[i][1] ? cases[i][1] : cases[i][0]);
    }
    assert_prints(dedup("--csv-key id --csv-quotes on", cases[0][0]), 0, "id\tt\n1\tx\n4\tz\n");
    assert_warns(dedup("--csv-key id --csv-separator tab", "id\n\"a\nb\"\n"), 2, "--csv-quotes");
    assert_prints(dedup("--csv-key k --csv-quotes off", "\"n, k\n\n1, a \n2,a\n"), 0,
                  "\"n, k\n1, a \n");
    assert_warns(dedup("--csv-key k --csv-quotes off", "n,k\n1,a\r2,b\n"), 2, "CR outside quotes");
}

static void quotes_with_one_meaning_need_no_option(void **state) {
    static const char *const cases[] = {
        "id\tt\n1\t\"two\nlines\"\n2\t\"a\ttab\"\n3\t5\" disk\n4\t\"needless\"\n",
        "id\tt\n\"say \"\"hi\"\"\"\tx\n\"two\nlines\"\ty\n",
        "\"id\"\t\"t\"\n\"1\"\t\"a\nb\tc\"\n",
        "id,t\n\"1\",\"1 Main St\nSalem, MA\"\n",
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_prints(dedup("--csv-key id", cases[i]), 0, cases[i]);
    }
}

static void input_past_a_limit_is_refused_in_little_memory(void **state) {
    assert_warns(shell(MEMORY_CAP DEDUP " --json-key k < <(yes | tr -d '\\n')"), 2,
                 "line 1 is over the limit of 4194304 bytes");
    assert_warns(shell(MEMORY_CAP DEDUP " --csv-key k < <(echo k; echo '\"'; yes)"), 2,
                 "line 2: it is over the limit of 4194304 bytes; a quote");
    assert_warns(shell(MEMORY_CAP DEDUP " --csv-key k < <(yes , | tr -d '\\n' | gzip -1)"), 2,
                 "line 1 is over the limit");
    assert_warns(
        shell(MEMORY_CAP "printf '{\"k\":%%01000000d}\\n' 0 | tr 0 [ | " DEDUP " --json-key k"), 2,
        "line 1: it is nested over the limit of 2048 levels");
    assert_warns(shell("printf 'k\\n%%065537d\\n' 0 | " DEDUP " --csv-key k"), 2,
                 "line 2: the key is over the limit of 65536 bytes");
    assert_prints(shell("printf '{\"k\":1,\"v\":\"%%04194290d\"}\\r\\n' 0 >in; " MEMORY_CAP DEDUP
                        " --json-key k in in in | cmp - in"),
                  0, "");
}

/* Rows of three lines and 10 MB in all, so that reads, blocks and batches end amid them. */
static void the_size_of_batches_changes_nothing(void **state) {
    shell("awk 'BEGIN { print \"k,note\"; for (i = 0; i < 60000; i++) "
          "printf \"%%d,\\\"%%0150d\\r\\n\\n\\\"\\r\\n\", i %% 55000, i }' >in; "
          "head -165001 in >wanted; echo ,x >>in");
    static const char *const sizes[] = {"1M", "1GiB"};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_warns(shell(DEDUP " --csv-key k --batch-memory %s in >out", sizes[i]), 4,
                     "in: line 180002: column 'k' is empty");
        assert_prints(shell("cmp out wanted"), 0, "");
    }
}

static void a_slow_pipe_gets_each_record_at_once(void **state) {
    static const char *const cases[][4] = {
        {"--json-key k", "{\"k\":1}\\n{", "\"k\":2}", "{\"k\":1}\n{\"k\":2}"},
        {"--csv-key k", "k\\n1\\n\"", "2\"", "k\n1\n\"2\""},
        {"-z", "1\\0", "2", "102"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_prints(shell("rm -f out; { printf '%s'; for i in $(seq 2000); do grep -qs 1 out && "
                            "printf '%s' && break; sleep 0.01; done; } | " DEDUP
                            " %s >out; tr '\\0' 0 <out",
                            cases[i][1], cases[i][2], cases[i][0]),
                      0, cases[i][3]);
    }
}

static void wrong_options_make_no_filter(void **state) {
    static const char *const cases[][2] = {
        {"--json-key a --csv-key b", "not both"},
        {"-z --csv-key b", "not both"},
        {"--json-key ''", "is empty"},
        {"--csv-separator ';'", "needs --csv-key"},
        {"--csv-key a --csv-separator ab", "not 'ab'"},
        {"--csv-quotes off", "needs --csv-key"},
        {"--csv-key a --csv-quotes no", "on or off, not 'no'"},
        {"--missing-key skip", "needs --json-key"},
        {"--json-key a --missing-key drop", "not 'drop'"},
        {"--batch-memory 64", "at least 1M"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_warns(shell("caskit dedup f --create %s </dev/null", cases[i][0]), 2, cases[i][1]);
    }
    assert_warns(shell("caskit bloom add f --csv-key a rows.csv"), 2, "is for standard input");
    assert_warns(shell("caskit bloom info f"), 4, "does not exist");
}

static void sizes_and_rates_are_read_as_people_type_them(void **state) {
    static const char *const capacities[] = {"1500000", "1.5M",      "1500k",
                                             "15e5",    "1_500_000", "1,500,000"};
    static const char *const rates[] = {"0.0007", "0.07%", "7e-4", "0.07 %", "7/10000", "7/10k"};
    /* A second create fails if its settings differ at all. */
    for (size_t i = 0; i < COUNT(capacities); i++) {
        assert_prints(shell("caskit bloom create f --timeout 20s --capacity %s --error-rate '%s'",
                            capacities[i], rates[i]),
                      0, "");
    }
    static const char *const refused[] = {"1.000", "1,5M", "1.2345k", "100MB", "1e", "1e30",
                                          "-1",    "M",    "1__0",    "1e-3",  "",   "0k"};
    for (size_t i = 0; i < COUNT(refused); i++) {
        assert_warns(shell("caskit bloom create g --capacity='%s'", refused[i]), 2,
                     "--capacity must be a whole number");
    }
    assert_warns(shell("caskit bloom create g --capacity 9 --error-rate 1/0"), 2, "not '1/0'");
    assert_warns(shell("caskit bloom create g --capacity 9 --error-rate 60%%"), 2, "error rate");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(z_ends_records_at_nul_only),
        TEST(json_records_are_printed_byte_for_byte),
        TEST(a_json_value_has_one_exact_spelling),
        TEST(odd_json_outside_the_key_costs_no_record),
        TEST(fields_of_a_key_stay_apart),
        TEST(a_record_without_the_key_stops_unless_told_otherwise),
        TEST(what_is_not_json_lines_is_never_skipped),
        TEST(csv_is_read_as_spreadsheets_save_it),
        TEST(rows_above_the_header_are_left_out),
        TEST(a_title_that_names_the_key_does_not_pass_for_the_header),
        TEST(such_a_title_needs_no_blank_line_to_be_noticed),
        TEST(the_line_of_the_header_can_be_given),
        TEST(cr_alone_ends_lines_too),
        TEST(several_csv_files_give_one_header),
        TEST(csv_that_could_be_misread_is_refused),
        TEST(quotes_that_may_be_plain_text_need_an_option),
        TEST(quotes_with_one_meaning_need_no_option),
        TEST(input_past_a_limit_is_refused_in_little_memory),
        TEST(the_size_of_batches_changes_nothing),
        TEST(a_slow_pipe_gets_each_record_at_once),
        TEST(wrong_options_make_no_filter),
        TEST(sizes_and_rates_are_read_as_people_type_them),
    };
    return RUN_TESTS(tests, 1);
}
