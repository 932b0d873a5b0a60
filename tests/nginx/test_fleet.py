"""Two instances with two workers each share exact limits."""

from nginx_case import NginxCase, get_all, tally
from private_servers import Nginx


class Fleet(NginxCase):
    def start_fleet(self, limits: str) -> list[Nginx]:
        self.servers += "," + self.start_memcached().address
        return [self.start(f"location / {{ {limits} empty_gif; add_header Worker $pid always; }}",
                           workers=2) for _ in range(2)]

    def test_exactly_the_limit_is_admitted(self) -> None:
        fleet = self.start_fleet("caskit_limit name=api key=$arg_key rules=100/1h;")
        responses = get_all((fleet[i % 2], f"/?key=user{i % 3}") for i in range(1200))
        self.assertEqual(len({response.fields["Worker"] for response in responses}), 4)
        for user in range(3):
            self.assertEqual(tally(responses[user::3]), {200: 100, 429: 300})
            self.assertEqual(self.spent("api", f"user{user}"), 100)

    def test_a_refusal_by_one_limit_spends_nothing_of_another(self) -> None:
        fleet = self.start_fleet("caskit_limit name=key key=$arg_key rules=150/1h;"
                                 "caskit_limit name=all key=all rules=200/1h;")
        first = get_all((fleet[i % 2], "/?key=ann") for i in range(400))
        self.assertEqual(tally(first), {200: 150, 429: 250})
        self.assertEqual(self.spent("all", "all"), 150)

        rest = get_all((fleet[i % 2], f"/?key=user{i % 5}") for i in range(400))
        self.assertEqual(tally(rest), {200: 50, 429: 350})
        self.assertEqual(self.spent("all", "all"), 200)
        self.assertEqual([self.spent("key", f"user{user}") for user in range(5)],
                         [tally(rest[user::5]).get(200, 0) for user in range(5)])
