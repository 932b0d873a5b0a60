/*
 * A server with no key dump cannot be cleared of the keys that leave it. If a later change gave
 * them back, their old values would be in service again. So such a server gets a note, which goes
 * with those values when it is flushed or restarted, and it gains no key until then.
 */
#include "cluster/changer.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Where keys move between servers that stay, one in forty does. */
    SAMPLED_KEYS = 1000,
    NOTE_SIZE = 48,
};

static bool moves_keys_between_stayers(const ck_view *view) {
    bool moves = false;
    for (uint64_t number = 0; number < SAMPLED_KEYS && !moves; number++) {
        ck_key key = {2, "ck"};
        caskit__key_add_number(&key, number);
        size_t from = caskit__view_owner(view, &key);
        size_t to = caskit__view_next_owner(view, &key);
        moves = from != to && caskit__layout_roles(&view->layout, from) & CK_NEXT_MEMBER &&
                caskit__layout_roles(&view->layout, to) & CK_MEMBER;
    }
    return moves;
}

/* With CK_MEMBER: whether the server may lose keys. With CK_NEXT_MEMBER: whether it may gain any.
 */
static bool may_trade_keys(const ck_view *view, size_t server, unsigned role) {
    unsigned other_role = role ^ (CK_MEMBER | CK_NEXT_MEMBER);
    unsigned roles = caskit__layout_roles(&view->layout, server);
    bool trades = !(roles & other_role);
    for (size_t i = 0; i < view->layout.count; i++) {
        trades |= !(view->layout.listed[i].roles & role);
    }
    return roles & role && (trades || moves_keys_between_stayers(view));
}

/* A change that is run again must not take its own note for an earlier one's. */
static caskit_bytes note_of(const ck_view *view, char text[NOTE_SIZE]) {
    (void)snprintf(text, NOTE_SIZE, "%016" PRIx64 " %" PRIu64, view->layout.id, view->layout.epoch);
    return caskit_str(text);
}

caskit_status caskit__note_old_values(ck_changer *self, size_t server) {
    bool has_dump;
    CK_TRY(caskit__try_key_dump(&self->call, server, &has_dump));
    if (has_dump || !may_trade_keys(self->view, server, CK_MEMBER)) {
        return CASKIT_OK;
    }
    ck_key key = caskit__side_key(self->call.client, CK_OLD_VALUES_KEY);
    char text[NOTE_SIZE];
    ck_request add = {.command = {.verb = CK_ADD, .key = &key, .value = note_of(self->view, text)}};
    return caskit__changer_send(self, server, &add);
}

caskit_status caskit__check_old_values(ck_changer *self, const ck_view *view, size_t server) {
    if (!may_trade_keys(view, server, CK_NEXT_MEMBER)) {
        return CASKIT_OK;
    }
    ck_key key = caskit__side_key(self->call.client, CK_OLD_VALUES_KEY);
    ck_buffer found = {0};
    ck_request read = {.command = {.verb = CK_GETS, .key = &key}, .into = &found};
    caskit_status status = caskit__changer_send(self, server, &read);
    char text[NOTE_SIZE];
    bool is_own = caskit__bytes_equal(caskit__buffer_bytes(&found), note_of(view, text));
    caskit__buffer_free(&found);
    CK_TRY(status);
    ck_server_report report = {0};
    if (read.reply != CK_DONE && view->layout.epoch > 1) {
        CK_TRY(caskit__server_stats(&self->call, server, CK_STATS_PLAIN, &report));
    }
    /* That includes a server which does not tell. */
    bool may_have_lost_note = report.evictions > 0 || report.mover_drops > 0;
    if (may_have_lost_note || (read.reply == CK_DONE && !is_own)) {
        return CK_FAIL(&self->call.error, CASKIT_MISMATCH,
                       "%s may hold keys that left it in an earlier change. It cannot list them, "
                       "so their old values would come back; restart it%s first",
                       caskit_client_server_name(self->call.client, server),
                       may_have_lost_note ? "" : " or flush it");
    }
    return CASKIT_OK;
}
