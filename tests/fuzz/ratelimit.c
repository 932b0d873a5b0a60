#include "fuzz.h"

#include <caskit-private/checks.h>

#include "commands/limit/log/access_log.h"
#include "journal/journal.h"
#include "summary.h"
#include "ticket.h"

#include <stdlib.h>
#include <string.h>

static void fold_journal(caskit_bytes stored, int64_t now_ms) {
    static limit_journal journal;
    own_record own = {.record = {RECORD_HIT, .id = 7, .time_ms = now_ms + 1, .cost = 1,
                                 .named = true, .rules = {1, .at = {{9, .window_ms = 1000}}}}};
    if (caskit__limit_replay(&journal, stored, &own, now_ms, NULL) != CASKIT_OK) {
        return;
    }
    caskit__limit_find(&journal, &own);
    fuzz_check(caskit__limit_summarize(&(caskit_ratelimit_usage){0}, stored, now_ms, NULL) ==
               CASKIT_OK);
    ck_buffer out = {0};
    caskit__limit_fold(&out, &journal, 1000, now_ms);
    caskit__record_encode(&out, &own.record);
    fuzz_check(caskit__limit_replay(&journal, caskit__buffer_bytes(&out), &own, now_ms, NULL) ==
               CASKIT_OK);
    fuzz_check(own.number == 1 && own.verdict.time_ms == now_ms + 1);
    caskit__buffer_free(&out);
}

/* Whatever can be replayed can be folded, and the fold can be replayed. */
FUZZ_TARGET(limit_journal) {
    fold_journal(input, INT64_C(1800000000050));
    fold_journal(input, 1000);
}

/* The bytes as a ticket's text, and as a settlement, which must come back from its ticket. */
FUZZ_TARGET(limit_ticket) {
    static const ck_key key = {1, "k"};
    journal_record record = {0};
    char *text = fuzz_text(input);
    caskit__ticket_read(&record, &key, text, NULL);
    free(text);
    record = (journal_record){0};
    ck_reader reader = caskit__reader(input);
    caskit__record_decode(&reader, &record);
    if (!reader.failed && record.kind == RECORD_SETTLE) {
        char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
        caskit__ticket_write(ticket, &key, &record);
        fuzz_check(caskit__ticket_read(&(journal_record){0}, &key, ticket, NULL) == CASKIT_OK);
    }
}

FUZZ_TARGET(limit_rules) {
    char *text = fuzz_text(input);
    caskit_ratelimit_policy *policy;
    caskit_status status = caskit_ratelimit_policy_parse(&policy, text, NULL);
    size_t count = caskit_ratelimit_policy_rule_count(policy);
    fuzz_check(status == (count > 0 ? CASKIT_OK : CASKIT_INVALID_ARGUMENT));
    for (size_t i = 0; i < count; i++) {
        caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
        fuzz_check(caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK);
        fuzz_check(rule.limit <= CASKIT_RATELIMIT_MAX_LIMIT && rule.window_ms > 0 &&
                   rule.label[0] != '\0');
        for (const char *character = rule.label; *character; character++) {
            fuzz_check(*character >= ' ' && *character <= '~');
        }
    }
    caskit_ratelimit_policy_free(policy);
    free(text);
}

static void read_log_line(access_log *log, caskit_bytes line) {
    log_entry entry;
    const char *fault = NULL;
    log_line_kind kind = access_log_parse(log, line, &entry, &fault);
    fuzz_check(kind != LOG_UNREADABLE || strlen(fault) > 0);
    if (kind == LOG_REQUEST) {
        size_t size = log_text_size(entry.client);
        fuzz_check(entry.time_ms >= 0 && entry.time_ms < INT64_MAX / 1000);
        fuzz_check(size > 0 && size < line.size);
        fuzz_check(log->json.client_key || memmem(line.data, line.size, entry.client.start, size));
    }
}

/* The same bytes as a text log's line, as a W3C log's, and as a JSON log's. */
FUZZ_TARGET(access_log) {
    read_log_line(&(access_log){0}, input);
    read_log_line(&(access_log){.w3c = {.count = 4, .date = 1, .time = 2, .client = 4}}, input);
    access_log json = {.json = {.client_key = "a.b.0", .time_key = "ts"}};
    read_log_line(&json, input);
    access_log_clear(&json);
}
