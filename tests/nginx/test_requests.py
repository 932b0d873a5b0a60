"""What one request gets: its status, its fields and its variables."""

import re
import socket

from nginx_case import NginxCase, get, send, statuses
from private_servers import wait_until

TWO = "caskit_limit name=api key=k rules=2/1h;"


class Answers(NginxCase):
    def test_admissions_and_refusals_carry_the_fields(self) -> None:
        nginx = self.start("location / { caskit_limit name=api key=k rules=m=2/1m,d=9/1d; "
                           "empty_gif; }")
        first, _, third = get(nginx), get(nginx), get(nginx)
        self.assertEqual((first.status, third.status), (200, 429))
        for response in first, third:
            self.assertEqual(response.fields["RateLimit-Policy"],
                             '"m";q=2;w=60, "d";q=9;w=86400')
        self.assertEqual(first.fields["RateLimit"], '"m";r=1;t=60;a=1;w=60')
        self.assertNotIn("Retry-After", first.fields)
        wait = int(third.fields["Retry-After"])
        self.assertIn(wait, range(50, 61))
        self.assertEqual(third.fields["RateLimit"], f'"m";r=0;t={wait};a=0;w={wait}')
        self.assertEqual(nginx.errors().count('limiting requests by caskit_limit "api", key "k", '
                                              "client: "), 1)

    def test_the_fields_are_of_the_line_that_binds(self) -> None:
        nginx = self.start("location / { caskit_limit name=a key=k rules=wide=9/1h; "
                           "caskit_limit name=b key=k rules=narrow=1/1h; empty_gif; }")
        for status in 200, 429:
            response = get(nginx)
            self.assertEqual((response.status, response.fields["RateLimit-Policy"]),
                             (status, '"narrow";q=1;w=3600'))

    def test_the_status_the_fields_and_the_log_level_can_be_chosen(self) -> None:
        nginx = self.start("""
            caskit_limit name=api key=$uri rules=1/1h;
            caskit_limit_status 503; caskit_limit_log_level warn;
            location /x { caskit_limit_headers x; empty_gif; }
            location /both { caskit_limit_headers both; empty_gif; }
            location /off { caskit_limit_headers off; empty_gif; }""")
        both = {"X-RateLimit-Limit", "RateLimit"}
        for path, wanted in ("/x", {"X-RateLimit-Limit"}), ("/both", both), ("/off", set()):
            get(nginx, path)
            refusal = get(nginx, path)
            self.assertEqual(refusal.status, 503)
            self.assertIn("Retry-After", refusal.fields)
            self.assertEqual(set(refusal.fields) & both, wanted)
        self.assertRegex(nginx.errors(), r"\[warn\].*limiting requests")

    def test_a_dry_run_counts_and_logs_but_tells_the_client_nothing(self) -> None:
        nginx = self.start(f"location / {{ {TWO} caskit_limit_dry_run on; empty_gif; "
                           "add_header Outcome $caskit_limit_status; }")
        responses = [get(nginx) for _ in range(3)]
        self.assertEqual([(each.status, each.fields["Outcome"]) for each in responses],
                         [(200, "PASSED"), (200, "PASSED"), (200, "REJECTED_DRY_RUN")])
        self.assertFalse({"RateLimit", "Retry-After"} & set(responses[2].fields))
        self.assertIn("limiting requests, dry run,", nginx.errors())

    def test_the_access_log_can_show_the_verdict(self) -> None:
        nginx = self.start(
            'access_log access.log verdict; location /free { empty_gif; } location / { '
            'caskit_limit name=trial key=k "rules=1/1m shadow"; '
            'caskit_limit name=api key=k "rules=2/1h, 1/1m shadow"; empty_gif; }',
            http="log_format verdict '$caskit_limit_status $caskit_limit_name "
                 "$caskit_limit_remaining $caskit_limit_shadow_refusals "
                 "$caskit_limit_retry_after';")
        statuses(nginx, 3)
        get(nginx, "/free")
        log = nginx.directory / "access.log"
        wait_until(lambda: log.read_text().count("\n") == 4, "the log")
        self.assertRegex(log.read_text(), r"^PASSED api 1 - -\nPASSED api 0 trial,api -\n"
                                          r"REJECTED api 0 trial,api 3[56]\d\d\n- - - - -\n$")

    def test_a_body_and_pipelined_requests_wait_for_the_call(self) -> None:
        nginx = self.start(f"""
            location / {{ {TWO} proxy_pass http://127.0.0.1:$server_port/length; }}
            location /length {{ return 200 "got $content_length"; }}""")
        request = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n" + b"x" * 100000
        with send(nginx.port, request * 3 + b"GET /length HTTP/1.0\r\n\r\n") as connection:
            with connection.makefile("rb") as stream:
                replies = stream.read()
        self.assertEqual((replies.count(b"got 100000"), replies.count(b"HTTP/1.1 429")), (2, 1))

    def test_a_client_that_has_finished_sending_still_gets_its_answer(self) -> None:
        nginx = self.start(f"location / {{ {TWO} empty_gif; }}")
        with send(nginx.port, b"GET / HTTP/1.0\r\n\r\n") as connection:
            connection.shutdown(socket.SHUT_WR)
            self.assertIn(b" 200 OK", connection.recv(100))


class Values(NginxCase):
    def test_each_key_has_its_own_count_and_an_empty_one_has_no_limit(self) -> None:
        nginx = self.start("location / { caskit_limit name=api key=$http_key rules=1/1h; "
                           "empty_gif; }")
        self.assertEqual(statuses(nginx, 2, key="ann") + statuses(nginx, 2, key="bob"),
                         [200, 429, 200, 429])
        self.assertEqual(statuses(nginx, 3), [200] * 3)
        self.assertNotIn("RateLimit", get(nginx).fields)

    def test_a_map_gives_each_plan_its_rules_and_each_path_its_cost(self) -> None:
        nginx = self.start(
            "location / { caskit_limit name=api key=$http_plan rules=$rules cost=$cost; "
            "empty_gif; }",
            http="""map $http_plan $rules { free 1/1h; pro 7/1h; banned 0/1h; staff ""; }
                    map $uri $cost { /search 3; /health 0; }""")
        self.assertEqual(statuses(nginx, 2, plan="free"), [200, 429])
        self.assertEqual(statuses(nginx, 2, "/health", plan="free"), [200, 200])
        self.assertEqual(statuses(nginx, 3, "/search", plan="pro"), [200, 200, 429])
        self.assertEqual(statuses(nginx, 2, plan="pro"), [200, 429])
        self.assertEqual(statuses(nginx, 3, plan="staff"), [200] * 3)
        banned = get(nginx, plan="banned")
        self.assertEqual((banned.status, banned.fields["Retry-After"]), (429, None))

    def test_more_plans_than_a_worker_keeps_are_each_their_own(self) -> None:
        nginx = self.start("location / { caskit_limit name=api key=$request_id "
                           "rules=p=$arg_limit/1m; empty_gif; }")
        for limit in [*range(1, 100)] * 2:
            self.assertEqual(get(nginx, f"/?limit={limit}").fields["RateLimit-Policy"],
                             f'"p";q={limit};w=60')

    def test_a_bad_value_admits_nobody_and_is_logged_as_text(self) -> None:
        nginx = self.start("location /rules { caskit_limit name=api key=k rules=$uri; empty_gif; }"
                           "location / { caskit_limit name=api key=k rules=9/1h cost=$arg_cost; "
                           "empty_gif; }")
        self.assertEqual(get(nginx, "/rules%0Aforged").status, 500)
        for cost in "-1", "1.5", "x", "9" * 30:
            self.assertEqual(get(nginx, f"/?cost={cost}").status, 500)
        self.assertEqual(nginx.errors().count("caskit_limit failed"), 1)
        self.assertIn(r"/rules\x0Aforged", nginx.errors())
        self.assertEqual(self.spent("api", "k"), 0)

    def test_any_bytes_in_a_key_stay_text(self) -> None:
        nginx = self.start("location / { caskit_limit name=api key=$uri rules=1/1h; empty_gif; }"
                           "location /ip { caskit_limit name=ip key=$binary_remote_addr "
                           "rules=1/1h; empty_gif; }")
        keys = {"/a%0D%0Aflush_all%0D%0A": b"/a\r\nflush_all\r\n", "/a%20b": b"/a b",
                "/a%2520b": b"/a%20b", "/%FF%22": b'/\xff"', "/" + "k" * 5000: b"/" + b"k" * 5000}
        for path in *keys, "/ip":
            self.assertEqual(statuses(nginx, 2, path), [200, 429], path)
        self.assertEqual([self.spent("api", key) for key in keys.values()], [1] * len(keys))
        self.assertEqual(self.memcached.stat("cmd_flush"), 0)
        self.assertEqual(re.findall(r', key ("[^"]*"\.*), client: ', nginx.errors()),
                         [r'"/a\x0D\x0Aflush_all\x0D\x0A"', '"/a b"', '"/a%20b"', r'"/\xFF\x22"',
                          f'"/{"k" * 199}"...', r'"\x7F\x00\x00\x01"'])

    def test_a_key_over_64_kib_is_not_let_through(self) -> None:
        nginx = self.start(f"location / {{ caskit_limit name=api key={'$uri' * 14} rules=9/1h; "
                           "empty_gif; }")
        self.assertEqual(get(nginx, "/" + "k" * 5000).status, 500)


class Blocks(NginxCase):
    def test_a_block_inherits_limits_unless_it_has_its_own(self) -> None:
        nginx = self.start("""
            location /outer { empty_gif; }
            location /own { caskit_limit name=own key=k rules=3/1h; empty_gif; }
            location /off { caskit_limit off; location /off/inner { empty_gif; } }""", http=TWO)
        self.assertEqual(statuses(nginx, 4, "/own"), [200, 200, 200, 429])
        self.assertEqual(statuses(nginx, 3, "/outer"), [200, 200, 429])
        self.assertEqual(statuses(nginx, 3, "/off/inner"), [200] * 3)

    def test_blocks_with_the_same_settings_share_a_connection_and_others_are_apart(self) -> None:
        other = self.start_memcached()
        nginx = self.start(f"""
            {TWO}
            location /a {{ empty_gif; }}
            location /b {{ caskit_servers {self.servers}; empty_gif; }}
            location /c {{ caskit_servers {other.address}; empty_gif; }}
            location /d {{ caskit_servers {other.address}; caskit_namespace d; empty_gif; }}""")
        before = self.memcached.stat("total_connections")
        self.assertEqual([get(nginx, f"/{path}").status for path in "abaccdd"],
                         [200, 200, 429, 200, 200, 200, 200])
        self.assertEqual(self.memcached.stat("total_connections") - before, 2)  # One is this.
        self.servers = other.address
        self.assertEqual(self.spent("api", "k", "--namespace", "d"), 2)

    def test_a_request_counts_once_through_redirects_and_subrequests(self) -> None:
        (self.directory / "index.html").write_text("page")
        (self.directory / "ssi.html").write_text('<!--# include virtual="/index.html" -->' * 3)
        nginx = self.start(f"""
            root {self.directory};
            caskit_limit name=api key=$request_uri rules=2/1h;
            error_page 429 /index.html;
            location /try {{ try_files /missing /index.html; }}
            location /named {{ try_files /missing @named; }}
            location @named {{ try_files /index.html =404; }}
            location /error {{ error_page 404 =200 /index.html; error_page 429 /index.html; }}
            location /rewrite {{ rewrite ^ /index.html last; }}
            location /auth {{ auth_request /index.html; try_files /index.html =404; }}
            location /ssi.html {{ ssi on; }}""")
        for path in "/", "/try", "/named", "/error", "/rewrite", "/auth", "/ssi.html":
            responses = [get(nginx, path) for _ in range(3)]
            self.assertEqual([each.status for each in responses], [200, 200, 429], path)
            for response in responses:
                self.assertIn(b"page", response.body, path)
                self.assertEqual(len(response.fields.get_all("RateLimit", [])), 1, path)
            self.assertIn("Retry-After", responses[2].fields)

    def test_a_limit_that_only_a_redirect_or_subrequest_meets_applies_once(self) -> None:
        (self.directory / "part").write_text("part")
        (self.directory / "page.html").write_text('<!--# include virtual="/part" -->' * 3)
        nginx = self.start(f"""
            root {self.directory};
            location /try {{ try_files /missing /part; }}
            location /page.html {{ ssi on; }}
            location /part {{ {TWO} }}""")
        self.assertEqual(get(nginx, "/page.html").body, b"part" * 3)
        self.assertEqual(statuses(nginx, 2, "/try"), [200, 429])

    def test_a_location_behind_a_redirect_adds_its_own_limits(self) -> None:
        (self.directory / "page").write_text("page")
        nginx = self.start(f"""
            root {self.directory}; caskit_limit_headers both;
            add_header Outcome "$caskit_limit_status $caskit_limit_name" always;
            caskit_limit name=site key=k rules=100/1h;
            location /try {{ try_files /missing /page; }}
            location /error {{ error_page 404 /page; }}
            location /dry {{
                caskit_limit name=trial key=k rules=0/1h; caskit_limit_dry_run on;
                try_files /missing /page;
            }}
            location /page {{ caskit_limit name=site key=k rules=100/1h; {TWO} }}""")
        responses = [get(nginx, path) for path in ("/dry", "/try", "/try", "/dry", "/error")]
        self.assertEqual([(each.status, each.fields["Outcome"]) for each in responses],
                         [(200, "REJECTED_DRY_RUN trial"), (200, "PASSED api"),
                          (429, "REJECTED api"), (429, "REJECTED api"), (404, "PASSED site")])
        self.assertEqual(responses[1].fields.get_all("X-RateLimit-Remaining"), ["0"])
        self.assertEqual((self.spent("api", "k"), self.spent("site", "k")), (2, 4))

    def test_limit_req_and_realip_come_first(self) -> None:
        nginx = self.start("""
            location / {
                set_real_ip_from 127.0.0.1; real_ip_header Client; limit_req zone=local;
                caskit_limit name=api key=$remote_addr rules=9/1h; empty_gif;
            }""", http="limit_req_zone all zone=local:1m rate=1r/m;")
        self.assertEqual(statuses(nginx, 3, client="192.0.2.7"), [200, 503, 503])
        self.assertEqual(self.spent("api", "192.0.2.7"), 1)
