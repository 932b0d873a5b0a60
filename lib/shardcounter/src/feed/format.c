#include "feed/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

enum {
    FORMAT = 1,
    HEADER_FIELDS = 5,
};

#define KIND "feed"

bool caskit__feed_decode(feed_value *feed, caskit_bytes stored) {
    ck_reader reader = caskit__reader(stored);
    caskit__read_tuple(&reader, HEADER_FIELDS);
    caskit__read_require(&reader, caskit__read_uint(&reader, UINT64_MAX) == FORMAT);
    caskit__read_require(&reader, ck_is_word(caskit__read_text(&reader, sizeof KIND), KIND));
    feed->origin = caskit__read_uint(&reader, UINT64_MAX);
    feed->since = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    feed->start = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    feed->notices = (caskit_bytes){reader.next, (size_t)(reader.end - reader.next)};
    return !reader.failed && feed->origin != 0 && feed->since <= feed->start;
}

void caskit__feed_encode(ck_buffer *out, const feed_value *feed) {
    caskit__pack_array(out, HEADER_FIELDS);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_text(out, KIND);
    caskit__pack_uint(out, feed->origin);
    caskit__pack_uint(out, feed->since);
    caskit__pack_uint(out, feed->start);
    caskit__buffer_append(out, feed->notices.data, feed->notices.size);
}

void caskit__notice_encode(ck_buffer *out, int64_t time_ms, const caskit_bytes *names,
                           size_t count) {
    caskit__pack_array(out, 1 + count);
    caskit__pack_int(out, time_ms);
    for (size_t i = 0; i < count; i++) {
        caskit__pack_bytes(out, names[i]);
    }
}

feed_position caskit__feed_end(const feed_value *feed) {
    return (feed_position){feed->origin, feed->start + feed->notices.size};
}

static void read_notice(ck_reader *reader, feed_news *news) {
    size_t fields = caskit__read_array(reader, SIZE_MAX);
    caskit__read_require(reader, fields > 0);
    int64_t time_ms = (int64_t)caskit__read_uint(reader, CK_MAX_STORED_NUMBER);
    news->oldest_ms = news->any ? CK_MIN(news->oldest_ms, time_ms) : time_ms;
    news->any = true;
    news->incomplete |= fields == 1;
    for (size_t i = 1; i < fields && !reader->failed; i++) {
        caskit_bytes name = caskit__read_bytes(reader, CASKIT_MAX_NAME_SIZE);
        if (!reader->failed) {
            caskit__names_add(&news->names, name);
        }
    }
}

bool caskit__feed_read(const feed_value *feed, feed_position position, feed_news *news) {
    bool follows = position.origin == feed->origin && position.offset >= feed->since &&
                   position.offset <= caskit__feed_end(feed).offset;
    news->incomplete |= !follows;
    ck_reader reader = caskit__reader(feed->notices);
    if (follows && position.offset > feed->start) {
        reader.next += position.offset - feed->start;
    }
    while (!reader.failed && reader.next < reader.end) {
        read_notice(&reader, news);
    }
    news->incomplete |= reader.failed;
    return !reader.failed;
}

size_t caskit__feed_trim(feed_value *feed, feed_position position) {
    if (position.origin != feed->origin || position.offset <= feed->start ||
        position.offset > caskit__feed_end(feed).offset) {
        return 0;
    }
    size_t size = position.offset - feed->start;
    feed->notices =
        (caskit_bytes){(const char *)feed->notices.data + size, feed->notices.size - size};
    feed->since = feed->start = position.offset;
    return size;
}

void caskit__feed_compact(ck_buffer *out, const feed_value *feed) {
    feed_news news = {0};
    caskit__feed_read(feed, (feed_position){feed->origin, feed->start}, &news);
    caskit__names_make_distinct(&news.names);
    caskit__feed_encode(
        out, &(feed_value){feed->origin, feed->since, caskit__feed_end(feed).offset, {"", 0}});
    if (news.incomplete) {
        caskit__notice_encode(out, news.oldest_ms, NULL, 0);
    }
    if (news.names.count > 0) {
        caskit__notice_encode(out, news.oldest_ms, news.names.at, news.names.count);
    }
    out->failed |= news.names.storage.failed;
    caskit__names_free(&news.names);
}
