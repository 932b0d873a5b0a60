/* One line of a reply. Safe on any bytes. Pure. */
#ifndef CASKIT_REPLY_LINE_H
#define CASKIT_REPLY_LINE_H

#include <caskit/base.h>

typedef enum ck_line_kind {
    CK_LINE_NONSENSE,
    CK_LINE_VALUE,
    CK_LINE_END,
    CK_LINE_STORED,
    CK_LINE_NUMBER,
    CK_LINE_EXISTS,
    CK_LINE_NOT_STORED,
    CK_LINE_NOT_FOUND,
    CK_LINE_DELETED,
    CK_LINE_TOUCHED,
    CK_LINE_STAT,

    /* One command has failed, and the replies to the others follow as usual. */
    CK_LINE_NOT_NUMERIC,
    CK_LINE_FULL,
    CK_LINE_TOO_BIG,
    CK_LINE_SERVER_ERROR, /* From a proxy, which may have passed the command on. */

    /* The server has not understood a command, and may take its data for more commands. */
    CK_LINE_ERROR,

    /* The server carries out nothing on this connection. */
    CK_LINE_NEEDS_LOGIN,
    CK_LINE_TOO_MANY_CONNECTIONS,
} ck_line_kind;

typedef struct ck_line {
    ck_line_kind kind;
    caskit_bytes text; /* VALUE: the key; STAT: the name and the value; else the whole line. */
    uint32_t flags;    /* VALUE */
    uint64_t size;     /* VALUE */
    uint64_t number;   /* VALUE: the token; NUMBER */
} ck_line;

/* `bytes` is a line with its LF. The result borrows from it. */
ck_line caskit__reply_line(caskit_bytes bytes);

#endif
