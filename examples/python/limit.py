"""Calls the installed rate limiter through cffi, and decodes what it stored.

Usage: python3 limit.py /path/to/socket
"""

import io
import socket
import sys
from typing import Any

import cffi
import msgpack

ffi = cffi.FFI()
# A struct that begins with its size may be cut short after any field.
ffi.cdef("""
    typedef struct { int status; char message[508]; } caskit_error;
    typedef struct { const void *data; size_t size; } caskit_bytes;
    typedef struct { size_t struct_size; const char *servers; } caskit_client_options;
    typedef struct {
        size_t struct_size;
        uint32_t allowed, degraded;
        uint64_t retry_after_ms, remaining;
    } caskit_ratelimit_decision;

    int caskit_client_new(void **, const caskit_client_options *, caskit_error *);
    void caskit_client_free(void *);
    int caskit_ratelimit_open(void **, void *, const char *, const void *, caskit_error *);
    void caskit_ratelimit_close(void *);
    int caskit_ratelimit_policy_parse(void **, const char *, caskit_error *);
    void caskit_ratelimit_policy_free(void *);
    int caskit_ratelimit_hit(void *, const void *, caskit_bytes, uint64_t,
                             caskit_ratelimit_decision *, caskit_error *);
""")
caskit = ffi.dlopen("libcaskit-ratelimit.so.1")


def call(function: Any, *arguments: Any) -> None:
    error = ffi.new("caskit_error *")
    if function(*arguments, error) != 0:
        sys.exit(ffi.string(error.message).decode(errors="replace"))


def new_handle(function: Any, *arguments: Any) -> Any:
    place = ffi.new("void **")
    call(function, place, *arguments)
    return place[0]


def new_struct(name: str, **fields: Any) -> Any:
    return ffi.new(name + " *", {"struct_size": ffi.sizeof(name), **fields})


def hit_three_times(path: str, subject: bytes) -> None:
    servers = ffi.new("char[]", path.encode())
    options = new_struct("caskit_client_options", servers=servers)
    client = new_handle(caskit.caskit_client_new, options)
    limiter = new_handle(caskit.caskit_ratelimit_open, client, b"python", ffi.NULL)
    policy = new_handle(caskit.caskit_ratelimit_policy_parse, b"2/1m")
    name = ffi.from_buffer(subject)
    decision = new_struct("caskit_ratelimit_decision")
    for _ in range(3):
        call(caskit.caskit_ratelimit_hit, limiter, policy, (name, len(subject)), 1, decision)
        print("allowed" if decision.allowed else "refused", decision.remaining)
    caskit.caskit_ratelimit_policy_free(policy)
    caskit.caskit_ratelimit_close(limiter)
    caskit.caskit_client_free(client)


def stored_objects(path: str, key: bytes) -> list[Any]:
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(path)
        server.sendall(b"get " + key + b"\r\n")
        reply = server.makefile("rb")
        size = int(reply.readline().split()[3])
        return list(msgpack.Unpacker(io.BytesIO(reply.read(size))))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    hit_three_times(sys.argv[1], b"user42")
    envelope, _head, *hits = stored_objects(sys.argv[1], b"ck::limit:python:user42")
    version, kind, *_ = envelope
    limit, window_ms, _shadow = hits[0][-1]
    print(f"{kind} format {version}: {len(hits)} hits against {limit} in {window_ms} ms")


if __name__ == "__main__":
    main()
