#include "local_table.h"

enum {
    /* A new subject replaces the lightest of this many. */
    SAMPLE_SIZE = 8,
    /* A larger buffer is not passed on to a new subject, which would hardly fill it. */
    LARGEST_REUSED_BUFFER = 1024,
};

static local_subject **buckets_of(local_table *table, size_t capacity) {
    return (local_subject **)&table->subjects[capacity];
}

local_subject *caskit__local_find(const local_place *place) {
    local_subject *subject = buckets_of(place->table, place->capacity)[place->bucket];
    while (subject && !caskit__key_equal(&subject->key, place->key)) {
        subject = subject->next;
    }
    return subject;
}

static float share_at(local_use use, int64_t now_ms) {
    return now_ms < use.until_ms ? use.share : 0;
}

static local_subject *find_lightest(local_table *table, size_t capacity, int64_t now_ms) {
    local_subject *lightest = NULL;
    float least = 0;
    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        table->hand = table->hand + 1 < capacity ? table->hand + 1 : 0;
        local_subject *each = &table->subjects[table->hand];
        float weight = share_at(each->read_use, now_ms) + share_at(each->own_use, now_ms);
        if (!lightest || weight < least) {
            lightest = each;
            least = weight;
        }
    }
    return lightest;
}

static void empty(ck_buffer *buffer) {
    if (buffer->capacity > LARGEST_REUSED_BUFFER) {
        caskit__buffer_free(buffer);
    }
    buffer->size = 0;
}

static local_subject *drop_lightest(local_table *table, size_t capacity, int64_t now_ms) {
    local_subject *subject = find_lightest(table, capacity, now_ms);
    local_subject **link = &buckets_of(table, capacity)[subject->bucket];
    while (*link != subject) {
        link = &(*link)->next;
    }
    *link = subject->next;
    empty(&subject->read);
    empty(&subject->unsent);
    empty(&subject->own);
    subject->read_use = subject->own_use = (local_use){0};
    return subject;
}

local_subject *caskit__local_take(const local_place *place, int64_t now_ms) {
    local_table *table = place->table;
    local_subject *subject = caskit__local_find(place);
    if (subject) {
        return subject;
    }
    subject = table->count < place->capacity ? &table->subjects[table->count++]
                                             : drop_lightest(table, place->capacity, now_ms);
    local_subject **bucket = &buckets_of(table, place->capacity)[place->bucket];
    subject->key = *place->key;
    subject->bucket = place->bucket;
    subject->next = *bucket;
    return *bucket = subject;
}

/* Without memory the reading is lost, which leaves the bound on degraded admissions whole. */
void caskit__local_keep_reading(const local_place *place, caskit_bytes value, int64_t now_ms) {
    pthread_mutex_lock(&place->table->local.mutex);
    local_subject *subject = caskit__local_take(place, now_ms);
    caskit__buffer_clear(&subject->read);
    caskit__buffer_append(&subject->read, value.data, value.size);
    pthread_mutex_unlock(&place->table->local.mutex);
}

void caskit__local_keep_use(const local_place *place, local_use use) {
    pthread_mutex_lock(&place->table->local.mutex);
    local_subject *subject = caskit__local_find(place);
    if (subject) {
        subject->read_use = use;
    }
    pthread_mutex_unlock(&place->table->local.mutex);
}

/* The longest rule tells a flooder from a one-off subject best, since one hit may fill a short one.
 */
local_use caskit__local_use_of(const limit_rules *rules, const caskit_ratelimit_decision *decision,
                               int64_t now_ms) {
    local_use use = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const limit_rule *rule = &rules->at[i];
        int64_t until_ms = now_ms + (int64_t)rule->window_ms;
        if (!rule->shadow && rule->limit > 0 && until_ms > use.until_ms) {
            uint64_t used = rule->limit - decision->rule_remaining[i];
            use = (local_use){(float)used / (float)rule->limit, until_ms};
        }
    }
    return use;
}

void caskit__local_free_subjects(local_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        local_subject *subject = &table->subjects[i];
        caskit__buffer_free(&subject->read);
        caskit__buffer_free(&subject->unsent);
        caskit__buffer_free(&subject->own);
    }
}
