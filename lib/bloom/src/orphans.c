#include "orphans.h"

#include "header.h"
#include "header_recovery.h"
#include "pages.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/key_dump.h>

#include <stdlib.h>

enum {
    /* An open may be tried again and again, and looks only to give a better message. */
    MOST_KEYS_FOR_OPEN = 20000,
    READ_AT_ONCE = 32,
};

typedef struct page_name {
    uint64_t incarnation;
    uint32_t number;
} page_name;

typedef struct page_search {
    ck_call *call;
    const caskit_bloom *filter;
    bool is_brief;
    ck_buffer names; /* Of all pages under the filter's name. */
} page_search;

static page_name *names_of(const page_search *self, size_t *count) {
    *count = self->names.size / sizeof(page_name);
    return (page_name *)(void *)self->names.data;
}

/* The claim and the copies are under incarnation 0. */
static void note_key(void *context, const ck_dumped_key *dumped) {
    page_search *self = context;
    const char *rest = dumped->key.text + self->filter->key.size;
    char *end = NULL;
    uint64_t incarnation = *rest == ':' ? strtoull(rest + 1, &end, 16) : 0;
    uint64_t number = incarnation && *end == ':' ? strtoull(end + 1, &end, 16) : UINT64_MAX;
    if (number < UINT32_MAX && *end == '\0') {
        page_name name = {incarnation, (uint32_t)number};
        caskit__buffer_append(&self->names, &name, sizeof name);
    }
}

static caskit_status list_pages(page_search *self, uint64_t most_keys) {
    caskit__buffer_clear(&self->names);
    ck_members members = caskit__members(self->call->client);
    for (size_t i = 0; i < members.count; i++) {
        ck_key_dump dump = {.server = members.servers[i],
                            .prefix = &self->filter->key,
                            .most_keys = most_keys,
                            .never_waits = self->is_brief,
                            .on_key = note_key,
                            .context = self};
        caskit_status status = caskit__dump_keys(self->call, &dump);
        CK_TRY(dump.is_unsupported ? CASKIT_OK : status);
    }
    return self->names.failed ? CK_NO_MEMORY(&self->call->error) : CASKIT_OK;
}

static caskit_status read_some(const page_search *self, const page_name *names, size_t count,
                               uint64_t *incarnation) {
    ck_call *call = self->call;
    const bloom_layout *layout = &self->filter->layout;
    ck_key keys[READ_AT_ONCE];
    ck_item items[READ_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        caskit__page_key(&keys[i], self->filter, names[i].incarnation, names[i].number);
        items[i] = (ck_item){.key = &keys[i]};
    }
    caskit__call_renew(call);
    caskit_status status = caskit__read(call, items, count);
    bloom_moment moment = caskit__bloom_moment(layout, caskit__wall_ms(call->client));
    for (size_t i = 0; i < count; i++) {
        ck_value value;
        if (status == CASKIT_OK &&
            caskit__value_open(call, &items[i], caskit__page_kind(layout), &value) == CASKIT_OK &&
            value.exists && caskit__page_holds_items(value.body, &moment)) {
            *incarnation = names[i].incarnation;
        }
        caskit__buffer_free(&items[i].value);
    }
    return status;
}

/* Gives an incarnation that has items in a listed page, or 0. A creator's pages have none until its
 * header is written, so a rival that is at work or has crashed does not count. */
static caskit_status find_items(const page_search *self, uint64_t *incarnation) {
    size_t count;
    const page_name *names = names_of(self, &count);
    *incarnation = 0;
    for (size_t done = 0; done < count && !*incarnation; done += READ_AT_ONCE) {
        CK_TRY(read_some(self, names + done, CK_MIN(count - done, READ_AT_ONCE), incarnation));
    }
    return CASKIT_OK;
}

/* Pages are orphans if they have items both before and after a moment with no header. */
static caskit_status rule_out(page_search *self, caskit_bloom *filter) {
    uint64_t found;
    CK_TRY(list_pages(self, self->is_brief ? MOST_KEYS_FOR_OPEN : CK_MOST_LISTED_KEYS));
    CK_TRY(find_items(self, &found));
    if (!found) {
        return CASKIT_NOT_FOUND;
    }
    caskit__call_renew(self->call);
    caskit_status status = caskit__header_open(self->call, filter);
    if (status != CASKIT_NOT_FOUND) {
        return status;
    }
    uint64_t before = found;
    CK_TRY(find_items(self, &found));
    if (found != before) {
        return found ? CK_FAIL(&self->call->error, CASKIT_CONTENTION,
                               "others keep creating and dropping the filter")
                     : CASKIT_NOT_FOUND;
    }
    return CK_FAIL(&self->call->error, CASKIT_STATE_LOST,
                   "the filter's header is lost, or a load has not finished: pages with items "
                   "are left, but cannot be used or repaired; load the filter from a file, or "
                   "drop it, create it and add its items again (key %s)",
                   filter->key.text);
}

caskit_status caskit__orphans_rule_out(ck_call *call, caskit_bloom *filter, bool is_brief) {
    page_search self = {.call = call, .filter = filter, .is_brief = is_brief};
    caskit_status status = rule_out(&self, filter);
    caskit__buffer_free(&self.names);
    return status;
}

/* Takes the incarnation's pages off the list, and gives their extent. */
static bloom_remains take_pages(page_search *self, uint64_t incarnation) {
    size_t count;
    page_name *names = names_of(self, &count);
    bloom_remains taken = {.incarnation = incarnation};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (names[i].incarnation == incarnation) {
            taken.pages = CK_MAX(taken.pages, names[i].number + 1);
        } else {
            names[kept++] = names[i];
        }
    }
    self->names.size = kept * sizeof *names;
    return taken;
}

static caskit_status delete_all(page_search *self, bool *any) {
    uint64_t found;
    CK_TRY(list_pages(self, CK_MOST_LISTED_KEYS));
    CK_TRY(find_items(self, &found));
    if (!found) {
        return CASKIT_OK;
    }
    /* A bounded list can miss a page, and any that is left could bring its filter back. */
    CK_TRY(list_pages(self, 0));
    for (;;) {
        CK_TRY(find_items(self, &found));
        if (!found) {
            return CASKIT_OK;
        }
        /* Read after the page, so that a filter which was made since the drop began is spared. */
        bloom_header current;
        caskit__call_renew(self->call);
        CK_TRY(caskit__header_find(self->call, self->filter, &current));
        bloom_remains pages = take_pages(self, found);
        if (found != current.incarnation) {
            CK_TRY(caskit__pages_delete(self->call, self->filter, pages));
            *any = true;
        }
    }
}

caskit_status caskit__orphans_delete(ck_call *call, const caskit_bloom *filter) {
    caskit_error not_found = call->error;
    page_search self = {.call = call, .filter = filter};
    bool any = false;
    caskit_status status = delete_all(&self, &any);
    caskit__buffer_free(&self.names);
    if (status != CASKIT_OK || any) {
        return status;
    }
    call->error = not_found;
    return CASKIT_NOT_FOUND;
}
