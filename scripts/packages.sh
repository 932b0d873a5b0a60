# shellcheck shell=bash disable=SC2034
# The Debian and Ubuntu packages that each job needs, and how they get installed.
# An entry is PACKAGE:KIND:NAME, where NAME is the program, pkg-config module or file that shows it.

library_packages=(
    gcc:program:cc
    libc6-dev:file:/usr/include/stdio.h
    meson:program:meson
    ninja-build:program:ninja
    pkg-config:program:pkg-config
    memcached:program:memcached
    libmemcached-dev:module:libmemcached
    libssl-dev:module:libcrypto
    'libmsgpack-dev:module:msgpack msgpack-c'
    libmurmurhash-dev:module:libmurmurhash
    libmd-dev:module:libmd
    libglib2.0-dev:module:glib-2.0
    tzdata:file:/usr/share/zoneinfo/Europe/Paris
)
development_packages=(
    "${library_packages[@]}"
    libarchive-dev:module:libarchive
    zlib1g-dev:module:zlib
    libcsv-dev:file:/usr/include/csv.h
    g++:program:g++
    libsimdjson-dev:module:simdjson
    libpq-dev:module:libpq
    libmariadb-dev:module:libmariadb
    libcmocka-dev:module:cmocka
    libmicrohttpd-dev:module:libmicrohttpd
    libsqlite3-dev:module:sqlite3
    libyaml-dev:module:yaml-0.1
    libuv1-dev:module:libuv
    libhiredis-dev:module:hiredis
)
test_packages=(
    bzip2:program:bzip2
    xz-utils:program:xz
    zstd:program:zstd
    curl:program:curl
    openssl:program:openssl
    nginx-light:program:nginx
    wamerican-huge:file:/usr/share/dict/american-english-huge
)
bench_packages=(
    jq:program:jq
    redis-server:program:redis-server
    wrk:program:wrk
)
nginx_packages=(
    "${library_packages[@]}"
    make:program:make
    nginx-light:program:nginx
    nginx-dev:file:/usr/share/nginx/src/conf_flags
)
nginx_test_packages=(
    curl:program:curl
    nghttp2-client:program:h2load
    openssl:program:openssl
)
python_packages=(
    python3-dev:module:python3
    'python3-venv:file:/usr/lib/python3*/ensurepip'
    python3-pip:file:/usr/lib/python3/dist-packages/pip
    python3-mesonpy:file:/usr/lib/python3/dist-packages/mesonpy
    python3-limits:file:/usr/lib/python3/dist-packages/limits
)
python_test_packages=(
    openssl:program:openssl
    python3-pytest:file:/usr/lib/python3/dist-packages/pytest
    python3-flask-limiter:file:/usr/lib/python3/dist-packages/flask_limiter
    python3-anyio:file:/usr/lib/python3/dist-packages/anyio
    python3-gevent:file:/usr/lib/python3/dist-packages/gevent
    python3-gunicorn:file:/usr/lib/python3/dist-packages/gunicorn
    python3-uvicorn:file:/usr/lib/python3/dist-packages/uvicorn
    python3-djangorestframework:file:/usr/lib/python3/dist-packages/rest_framework
    python3-pymemcache:file:/usr/lib/python3/dist-packages/pymemcache
)
postgresql_packages=(
    'postgresql:file:/usr/lib/postgresql/*/bin/postgres'
    python3-psycopg2:file:/usr/lib/python3/dist-packages/psycopg2
)
mariadb_packages=(
    mariadb-server-core:program:mariadbd
    mariadb-client-core:program:my_print_defaults
    python3-pymysql:file:/usr/lib/python3/dist-packages/pymysql
)
python_bench_packages=(
    python3-redis:file:/usr/lib/python3/dist-packages/redis
    python3-hiredis:file:/usr/lib/python3/dist-packages/hiredis
)

# Where packages are unpacked for a user who cannot install them.
unpacked=$PWD/.packages
export PATH=$PATH:/usr/sbin

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

is_present() {
    local kind=$1 name names
    read -ra names <<<"$2"
    for name in "${names[@]}"; do
        case $kind in
        program) command -v "$name" >/dev/null && return ;;
        module) pkg-config --exists "$name" 2>/dev/null && return ;;
        file) compgen -G "$name" >/dev/null || compgen -G "$unpacked/root$name" >/dev/null && return ;;
        esac
    done
    return 1
}

missing_packages() {
    local entry package kind names
    for entry in "$@"; do
        IFS=: read -r package kind names <<<"$entry"
        is_present "$kind" "$names" || echo "$package"
    done
}

use_unpacked() {
    local root=$unpacked/root triplet libraries
    [[ -d $root ]] || return 0
    triplet=$(uname -m)-linux-gnu
    libraries=$root/usr/lib/$triplet:$root/lib/$triplet:$root/usr/lib
    export CASKIT_PACKAGE_ROOT=$root
    export PATH=$PATH:$root/usr/bin:$root/usr/sbin:$root/bin
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$libraries
    export LIBRARY_PATH=${LIBRARY_PATH:+$LIBRARY_PATH:}$libraries
    export C_INCLUDE_PATH=${C_INCLUDE_PATH:+$C_INCLUDE_PATH:}$root/usr/include/$triplet:$root/usr/include
    # The C++ library's headers must come before the C library's.
    export CXXFLAGS="${CXXFLAGS:-} -idirafter $root/usr/include/$triplet -idirafter $root/usr/include"
    export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$root/usr/lib/$triplet/pkgconfig:$root/usr/lib/pkgconfig:$root/usr/share/pkgconfig
    export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$root/usr/lib/python3/dist-packages
    [[ ! -f $root/etc/ssl/openssl.cnf ]] || export OPENSSL_CONF=$root/etc/ssl/openssl.cnf
}

install_packages() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    echo "Installing with apt-get: $*" >&2
    echo "Debian may start the servers among these as services; caskit does not use those." >&2
    quietly "${as_root[@]}" apt-get update
    quietly "${as_root[@]}" apt-get install --yes --no-install-recommends "$@"
}

# Packages name absolute paths, of files that are now either installed or under the given root.
relocate() {
    local root=$1 link target file
    find "$root" -xtype l | while read -r link; do
        target=$(readlink "$link")
        [[ $target == /* ]] || target=$(realpath -ms "$(dirname "${link#"$root"}")/$target")
        [[ ! -e $root$target ]] || target=$root$target
        ln -sfn "$target" "$link"
    done
    find "$root" -name '*.pc' -type f -exec sed -i -E "s#(=|-I|-L)/usr#\1$root/usr#g" {} +
    for file in "$root"/usr/lib/*/libc.so; do
        [[ ! -f $file ]] || sed -i "s# /usr/lib# $root/usr/lib#" "$file"
    done
    [[ ! -f $root/usr/bin/meson ]] || sed -i '1s#.*#\#!/usr/bin/env python3#' "$root/usr/bin/meson"
    [[ ! -e $root/usr/bin/gcc ]] || ln -sfn gcc "$root/usr/bin/cc"
}

unpack_packages() {
    echo "Without root or sudo, unpacking into $unpacked: $*" >&2
    local archive apt=(apt-get -o Debug::NoLocking=1 -o "Dir::State::Lists=$unpacked/lists"
        -o "Dir::Cache=$unpacked/cache")
    mkdir -p "$unpacked"/{lists/partial,cache/archives/partial,root}
    quietly "${apt[@]}" update
    quietly "${apt[@]}" install --download-only --yes --no-install-recommends "$@"
    for archive in "$unpacked"/cache/archives/*.deb; do
        dpkg-deb --extract "$archive" "$unpacked/root"
    done
    relocate "$unpacked/root"
    use_unpacked
}

can_be_root() {
    ((EUID == 0)) || sudo -n true 2>/dev/null ||
        { [[ -t 0 ]] && command -v sudo >/dev/null && sudo true; }
}

need_packages() {
    local missing
    mapfile -t missing < <(missing_packages "$@")
    if ((${#missing[@]} > 0)) && command -v apt-get >/dev/null; then
        if can_be_root; then install_packages "${missing[@]}"; else unpack_packages "${missing[@]}"; fi
        mapfile -t missing < <(missing_packages "$@")
    fi
    if ((${#missing[@]} > 0)); then
        echo "Please install these, by their Debian names: ${missing[*]}" >&2
        exit 1
    fi
}

# Usage: install_python_package BUILD_DIRECTORY
# Debian's Python is named, since only it sees Debian's packages.
install_python_package() {
    echo "Installing the Python package into $1/venv/" >&2
    /usr/bin/python3 -m venv --system-site-packages --without-pip "$1/venv"
    quietly "$1/venv/bin/python" -m pip install --no-index --no-build-isolation .
}

use_unpacked
