#include "servers/address_book.h"

#include "store/endpoints.h"
#include "store/fault.h"

#include <caskit-private/checks.h>
#include <caskit-private/task.h>

#include <stdlib.h>

enum {
    ASK_AGAIN_US = 1000000
};

static void resolve(const ck_address_book *book, size_t server, bool may_look_up) {
    caskit__endpoints_find(&book->entries[server]->endpoints,
                           &client_server(book->client, server)->address, may_look_up,
                           &(ck_fault){0});
}

ck_address_entry *caskit__address_book_entry(ck_address_book *book, size_t server) {
    if (!book->entries[server] && (book->entries[server] = calloc(1, sizeof(ck_address_entry)))) {
        resolve(book, server, false);
    }
    return book->entries[server];
}

caskit_status caskit__address_book_begin(ck_address_book *book, bool may_look_up,
                                         caskit_error *error) {
    for (size_t server = 0; server < servers_of(book->client)->known.count; server++) {
        const ck_address_entry *entry = caskit__address_book_entry(book, server);
        if (!entry) {
            return CK_NO_MEMORY(error);
        }
        if (may_look_up && entry->endpoints.count == 0 &&
            server < servers_of(book->client)->known.listed) {
            resolve(book, server, true);
        }
    }
    return CASKIT_OK;
}

void caskit__address_book_free(ck_address_book *book) {
    for (size_t server = 0; server < servers_of(book->client)->known.count; server++) {
        free(book->entries[server]);
    }
}

bool caskit__address_book_find(ck_address_book *book, size_t server, ck_endpoints *endpoints,
                               ck_fault *fault) {
    const ck_address_entry *entry = caskit__address_book_entry(book, server);
    if (!entry) {
        return caskit__fault(fault, CK_CAUSE_NO_MEMORY);
    }
    *endpoints = entry->endpoints;
    return endpoints->count > 0 || caskit__fault(fault, CK_CAUSE_NO_ADDRESS);
}

typedef struct question {
    const ck_address_book *book;
    size_t server;
} question;

static void ask_program(void *argument) {
    const question *it = argument;
    it->book->on_lookup(it->book->context, it->server);
}

bool caskit__address_book_awaits(ck_address_book *book, size_t server) {
    ck_address_entry *entry = server < servers_of(book->client)->known.listed
                                  ? NULL
                                  : caskit__address_book_entry(book, server);
    if (!entry || entry->endpoints.count > 0) {
        return false;
    }
    int64_t now_us = client_now_us(book->client);
    if (now_us >= entry->ask_again_us) {
        entry->ask_again_us = now_us + ASK_AGAIN_US;
        book->any_wanted = entry->wanted = !book->on_lookup;
        if (book->on_lookup) {
            caskit__call_back(ask_program, &(question){book, server});
        }
    }
    return entry->endpoints.count == 0;
}

void caskit__address_book_look_up(ck_address_book *book) {
    for (size_t server = 0; book->any_wanted && server < servers_of(book->client)->known.count;
         server++) {
        if (book->entries[server] && book->entries[server]->wanted) {
            book->entries[server]->wanted = false;
            resolve(book, server, true);
        }
    }
    book->any_wanted = false;
}
