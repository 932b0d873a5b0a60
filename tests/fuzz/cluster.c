#include "fuzz.h"

#include "commands/dump_line.h"
#include "commands/slabs.h"
#include "servers/cluster_format.h"
#include "servers/list_note.h"

#include <caskit-private/checks.h>

#include <string.h>

static void check_round_trip(const ck_cluster_record *record) {
    static ck_cluster_record again;
    ck_buffer out = {0};
    caskit__cluster_record_encode(&out, record);
    fuzz_check(caskit__cluster_record_decode(&again, caskit__buffer_bytes(&out)));
    fuzz_check(caskit__layout_equal(&again.layout, &record->layout));
    fuzz_check(again.changer == record->changer && caskit__bytes_equal(again.self, record->self));
    caskit__buffer_free(&out);
}

/* A client that accepts a record gives a key to one of its members. */
static void check_placement(caskit_bytes input) {
    static const ck_key key = {1, "a"};
    caskit_client *client;
    ck_known_record known;
    fuzz_check(caskit_client_new(&client, NULL, NULL) == CASKIT_OK);
    if (caskit__view_decode(client, input, &known, NULL) == CASKIT_OK) {
        const ck_view *view = known.view;
        fuzz_check(caskit__layout_roles(&view->layout, caskit__view_owner(view, &key)) & CK_MEMBER);
        fuzz_check(caskit__layout_roles(&view->layout, caskit__view_next_owner(view, &key)) &
                   CK_NEXT_MEMBER);
    }
    caskit_client_free(client);
}

/* The names of those that stay close ranks. */
static void advance(ck_cluster_record *record) {
    caskit__layout_advance(&record->layout);
    for (size_t i = 0; i < record->layout.count; i++) {
        record->names[i] = record->names[record->layout.listed[i].server];
        record->layout.listed[i].server = (uint16_t)i;
    }
}

/* Whatever is accepted can be written again, and so can each step from there to the end. */
FUZZ_TARGET(cluster_record) {
    static ck_cluster_record record;
    if (!caskit__cluster_record_decode(&record, input)) {
        return;
    }
    check_placement(input);
    check_round_trip(&record);
    while (record.layout.phase != CASKIT_CLUSTER_STABLE && record.layout.epoch < INT64_MAX) {
        advance(&record);
        check_round_trip(&record);
    }
}

/* Its text goes into messages. */
FUZZ_TARGET(list_note) {
    ck_list_note note = caskit__list_note_decode(input);
    fuzz_check(memchr(note.text, '\0', sizeof note.text) && !strpbrk(note.text, "\r\n\x1b"));
}

/* A key from a dump goes into commands, so it must be one word. */
FUZZ_TARGET(dump_line) {
    ck_dumped_key dumped;
    if (caskit__dump_line_parse(&dumped, input)) {
        fuzz_check(strlen(dumped.key.text) == dumped.key.size);
        fuzz_check(dumped.key.size <= CK_MAX_KEY_SIZE && !strpbrk(dumped.key.text, " \r\n"));
    }
}

/* Whatever a server says of its memory, each item has a class, and no page is divided by zero. */
FUZZ_TARGET(slab_stats) {
    ck_slabs slabs = {0};
    caskit__report_parse(&slabs.server, input, input, input, input);
    caskit__slabs_complete(&slabs);
    ck_dumped_key copy = {.size = input.size * input.size * input.size};
    caskit__slabs_add_copy(&slabs, &copy);
    size_t class = caskit__slabs_place(&slabs, copy.size).class;
    fuzz_check(class >= 1 && class <= slabs.last_class && slabs.last_class < CK_SLAB_CLASSES);
    const ck_class_plan *own = &slabs.plans[class];
    fuzz_check(caskit__slabs_shortage(&slabs, class) <= own->copies + own->placeholders);
}
