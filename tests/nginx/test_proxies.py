"""nginx behind one proxy and before another: the client's address, and a back end's fields."""

from nginx_case import NginxCase, get

BY_ADDRESS = "caskit_limit name=api key=$caskit_address rules=2/1h; empty_gif;"


class Addresses(NginxCase):
    def test_a_network_has_one_quota_and_so_has_each_spelling_of_an_address(self) -> None:
        nginx = self.start(f"""set $early $caskit_address;
            location / {{ set_real_ip_from 127.0.0.1; real_ip_header Peer; {BY_ADDRESS} }}""")
        peers = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "2001:db8:0:1::1",
                 "192.0.2.7", "::ffff:192.0.2.7", "192.0.2.7"]
        self.assertEqual([get(nginx, Peer=peer).status for peer in peers],
                         [200, 200, 429, 200, 200, 200, 429])
        self.assertEqual(self.spent("api", "2001:db8::/64"), 2)

    def test_a_peer_without_an_address_is_an_error_with_its_cure(self) -> None:
        path = self.directory / "inner.sock"
        nginx = self.start(f"location / {{ proxy_pass http://unix:{path}; }}", f"""
            map $uri $mapped {{ default $remote_addr; }}
            server {{
                listen unix:{path};
                location /own {{ {BY_ADDRESS} }}
                location /joined {{ caskit_limit name=a key=$remote_addr$uri rules=1/1h; }}
                location /mapped {{ caskit_limit name=a key=$mapped rules=1/1h; }}
                location /other {{ caskit_limit name=a key=$uri rules=1/1h; empty_gif; }}
                location /cured {{ set_real_ip_from unix:; real_ip_header Peer; {BY_ADDRESS} }}
            }}""")
        self.assertEqual([get(nginx, page, Peer="192.0.2.7").status
                          for page in ("/own", "/joined", "/mapped", "/other", "/cured")],
                         [500, 500, 500, 200, 200])
        self.assertRegex(nginx.errors(), "unix socket has none.*set_real_ip_from unix:")


class BackEnds(NginxCase):
    def test_each_x_field_comes_once_and_from_the_tighter_limit(self) -> None:
        back = self.start("""location / {
            caskit_limit name=back key=$uri rules=$arg_back; caskit_limit_headers both; empty_gif;
        }""")
        front = self.start(f"""
            caskit_limit name=front key=$uri rules=$arg_front;
            location / {{ proxy_pass http://127.0.0.1:{back.port}; caskit_limit_headers both; }}
            location /ietf {{ proxy_pass http://127.0.0.1:{back.port}; }}""")
        for path, status, limit, remaining, reset in [
            ("/a?front=100/1h&back=1/1m", 200, 1, 0, 60),
            ("/a?front=100/1h&back=1/1m", 429, 1, 0, 60),
            ("/b?front=3/1m&back=100/1h", 200, 3, 2, 60),
            ("/c?front=3/1h&back=3/1m", 200, 3, 2, 3600),
            ("/d?front=3/1m&back=3/1h", 200, 3, 2, 3600),
            ("/e?front=3/1m", 200, 3, 2, 60),
            ("/ietf?front=3/1m&back=100/1h", 200, 3, 2, 60),
        ]:
            with self.subTest(path):
                response = get(front, path)
                found = [[int(each) for each in response.fields.get_all(f"X-RateLimit-{name}", [])]
                         for name in ("Limit", "Remaining", "Reset")]
                self.assertEqual((response.status, found[:2]), (status, [[limit], [remaining]]))
                self.assertEqual([reset - 20 < each <= reset for each in found[2]], [True])
        self.assertEqual(len(response.fields.get_all("RateLimit", [])), 2)

    def test_a_limit_that_enforces_nothing_leaves_the_back_ends_x_fields(self) -> None:
        back = self.start("location / { add_header X-RateLimit-Limit 7; empty_gif; }")
        front = self.start(f"""location / {{
            caskit_limit name=front key=$uri "rules=3/1m shadow"; caskit_limit_headers both;
            proxy_pass http://127.0.0.1:{back.port};
        }}""")
        self.assertEqual(get(front, "/").fields.get_all("X-RateLimit-Limit"), ["7"])
