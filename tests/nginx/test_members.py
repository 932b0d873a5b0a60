"""nginx is given one member by its address, and the cluster's record names all by host name."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from name_server import start_name_server
from nginx_case import NginxCase, get, get_all, tally
from private_servers import Memcached

LIMITED = ("caskit_cluster on; caskit_limit_on_failure closed; caskit_limit_log_level info;"
           "caskit_limit name=api key=$arg_key rules=5/1h; location / { empty_gif; }")
SUBJECTS = [f"/?key=user{i}" for i in range(40)]


def by_name(*members: Memcached) -> str:
    return ",".join(f"localhost:{each.port}" for each in members)


def run_cluster(servers: str, *arguments: str) -> None:
    subprocess.run(["caskit", "--servers", servers, "--timeout", "20s", "cluster", *arguments],
                   check=True, stdout=subprocess.DEVNULL)


class Cluster(NginxCase):
    def test_one_member_leads_to_the_rest_and_through_a_change(self) -> None:
        second, third, fourth = (self.start_memcached() for _ in range(3))
        run_cluster(by_name(self.memcached, second), "init")
        with self.subTest("without a resolver"):
            self.check_without_a_resolver()

        names, resolver = start_name_server(self)
        names.address = "127.0.0.1"
        # The resolver stands in a later block than the first with these settings.
        nginx = self.start(LIMITED.replace("empty_gif;", f"{resolver} empty_gif;"), workers=2,
                           main="error_log stderr debug;")
        responses = get_all((nginx, path) for path in SUBJECTS * 2)
        self.assertGreater(second.stat("curr_items"), 1)

        with ThreadPoolExecutor(1) as pool:
            change = pool.submit(run_cluster, self.servers, "change", by_name(third, fourth))
            for _ in range(100):
                if not change.done():
                    responses += get_all((nginx, path) for path in SUBJECTS)
            change.result()
        responses += get_all((nginx, path) for path in SUBJECTS * 4)
        for i in range(len(SUBJECTS)):
            own = responses[i::len(SUBJECTS)]
            self.assertEqual(tally(own), {200: 5, 429: len(own) - 5})

        self.memcached.kill()
        second.kill()
        fresh = get_all((nginx, f"{path}-new") for path in SUBJECTS * 6)
        self.assertEqual(tally(fresh), {200: 5 * len(SUBJECTS), 429: len(SUBJECTS)})

    def check_without_a_resolver(self) -> None:
        nginx = self.start(f"""{LIMITED}
            location /named {{ caskit_servers {by_name(self.memcached)}; caskit_timeout 20s;
                               empty_gif; }}""", timeout="1200ms")
        self.assertEqual(tally(get_all((nginx, f"/named{path}-a") for path in SUBJECTS)),
                         {200: len(SUBJECTS)})
        self.assertNotIn("cannot be looked up", nginx.errors())

        self.assertIn(503, tally(get_all((nginx, f"{path}-b") for path in SUBJECTS[:30])))
        advice = [line for line in nginx.errors().splitlines() if "cannot be looked up" in line]
        self.assertIn(len(advice), (1, 2), "at most one line for each member")
        self.assertRegex(advice[0], r'localhost:\d+ .* add a "resolver"')

    def test_the_directive_makes_a_missing_record_a_failure(self) -> None:
        nginx = self.start(LIMITED + "location /plain { caskit_cluster off; empty_gif; }")
        self.assertEqual(get(nginx, "/?key=ann").status, 503)
        self.assertRegex(nginx.errors(), "caskit_limit failed.*cluster")
        self.assertEqual(get(nginx, "/plain?key=ann").status, 200)
