"""`nginx -t` names the line of a bad directive, and the cause."""

from nginx_case import NginxCase

LIMIT = "caskit_limit name=a key=k"
SERVERS = "caskit_servers 127.0.0.1;"

# What goes before, the bad directive, and a part of the message.
FAULTS = [
    (SERVERS, "caskit_limit name=a rules=1/1s;", '"key=" of "caskit_limit" is missing'),
    (SERVERS, f"{LIMIT} rules=;", '"rules=" of "caskit_limit" is empty'),
    (SERVERS, f"{LIMIT} key=j rules=1/1s;", '"key=" of "caskit_limit" is duplicate'),
    (SERVERS, f"{LIMIT} rate=1r/s;", 'parameter 3 of "caskit_limit" begins with none of name='),
    (SERVERS, f'{LIMIT} rules="1/1s";', "is in quotes"),
    (SERVERS, f"{LIMIT} rules=many;", "'many' is not a rule"),
    (SERVERS, f"{LIMIT} rules=1/calendar-day@Europe/Atlantis;", "is not a time zone"),
    (SERVERS, f"{LIMIT} rules=1/1s cost=-1;", 'the cost "-1" is not a whole number'),
    (SERVERS, "caskit_limit name=$host key=k rules=1/1s;", "variable in its name"),
    (f"{SERVERS} {LIMIT} rules=1/1s;", f"{LIMIT} rules=9/1m;", "repeats a name"),
    (f"{SERVERS} {LIMIT} rules=1/1s;", "caskit_limit off;", 'both "off" and a limit'),
    (SERVERS + "".join(f"caskit_limit name={n} key=k rules=1/1s;" for n in range(16)),
     f"{LIMIT} rules=1/1s;", "more than 16 times"),
    ("", f"{LIMIT} rules=1/1s;", 'has no "caskit_servers"'),
    ("", "caskit_servers 127.0.0.1:port;", "is not a number from 1 to 65535"),
    ("", "caskit_servers 127.0.0.1 127.0.0.1:11211;", "twice"),
    ("", "caskit_servers unix:/a /a;", "names /a twice"),
    ("", "caskit_servers no..such..host;", 'host "no..such..host" of "caskit_servers" not found'),
    (SERVERS, SERVERS, "is duplicate"),
    (SERVERS, "caskit_cluster yes;", 'it must be "on" or "off"'),
    (SERVERS, "caskit_timeout 0;", "needs a time above zero"),
    (SERVERS, "caskit_timeout soon;", "needs a time above zero"),
    (SERVERS, "caskit_limit_status 200;", "between 400 and 599"),
    (SERVERS, "caskit_limit_on_failure ajar;", 'invalid value "ajar"'),
    ("caskit_servers tls://127.0.0.1;", "caskit_tls ca=missing.pem;", "missing.pem"),
    (SERVERS, "caskit_tls;", "no server with tls://"),
    (SERVERS, "caskit_tls name=cache;", "no server with tls://"),
    (SERVERS, "caskit_namespace $host;", "cannot have a variable"),
    (SERVERS, "caskit_login user=app password_file=missing;", "cannot read the password file"),
    (SERVERS, "caskit_login user=app password_file=/dev/null;", "must hold one line"),
    (SERVERS, "caskit_login user=app password=sesame;", "none of user= password_file="),
    (SERVERS, "caskit_login app sesame;", "none of user= password_file="),
    ("", "caskit_servers app:sesame@127.0.0.1;", "has an '@'"),
]


class Directives(NginxCase):
    def test_each_fault_is_reported_at_its_line(self) -> None:
        for before, fault, cause in FAULTS:
            with self.subTest(fault):
                nginx = self.configure(f"{before}\n{fault} # Here.\n")
                line = nginx.configuration.read_text().split("# Here.")[0].count("\n") + 1
                done = nginx.check()
                self.assertEqual(done.returncode, 1)
                self.assertIn(cause, done.stderr)
                self.assertIn(f"in {nginx.configuration}:{line}\n", done.stderr)
                self.assertNotRegex(done.stderr, "sesame|Sanitizer")

    def test_a_check_needs_no_server_and_the_module_no_directive(self) -> None:
        self.memcached.kill()
        for server in "", f"caskit_servers {self.servers} /no/socket; {LIMIT} rules=3r/s;":
            done = self.configure(server).check()
            self.assertEqual(done.returncode, 0, done.stderr)

    def test_a_block_may_inherit_caskit_tls_and_have_plain_servers(self) -> None:
        done = self.configure(f"caskit_tls name=cache; location /a {{ {SERVERS} }} "
                              "location /b { caskit_servers 127.0.0.1:1 tls://127.0.0.1; }").check()
        self.assertEqual(done.returncode, 0, done.stderr)
