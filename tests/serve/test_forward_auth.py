"""What /auth answers, and whom it believes."""

from private_service import Service
from serve_case import TOKEN, ServeCase, ask


def forwarded(service: Service, *addresses: str, source: str = "127.0.0.1") -> int:
    lines = [f"X-Forwarded-For: {each}" for each in addresses]
    return ask(service.address, "/auth/api", *lines, source=source).status


class ForwardAuth(ServeCase):
    def test_any_method_is_counted_and_refused_with_the_fields(self) -> None:
        service = self.serve("--limit", "api=2/1m")
        passed = ask(service.address, "/auth/api?cost=9", method="DELETE")
        self.assertEqual((passed.status, passed.body), (200, b""))
        self.assertIn(";r=1;", passed.headers["RateLimit"])
        self.assertEqual(ask(service.address, "/auth/api/any,path", body=b"text").status, 200)
        for path, status in ("/auth/api", 429), ("/auth_request/api", 403):
            refused = ask(service.address, path)
            self.assertEqual((refused.status, refused.json["allowed"]), (status, False))
            self.assertIn(int(refused.headers["Retry-After"]), range(30, 61))
        self.assert_error(ask(service.address, "/auth/other"), 404, "no limit 'other'")

    def test_only_the_entry_of_the_proxy_in_front_counts(self) -> None:
        service = self.serve("--limit", "api=1/1h")
        self.assertEqual(forwarded(service, "203.0.113.1, 192.0.2.7"), 200)
        self.assertEqual(forwarded(service, "203.0.113.2", "192.0.2.7:443"), 429)
        self.assertEqual(forwarded(service, "203.0.113.3, 127.0.0.1"), 200)
        self.assertEqual(forwarded(service, "203.0.113.4, unknown"), 429)
        self.assertEqual(forwarded(service, "2001:db8::1"), 200)
        self.assertEqual(forwarded(service, "2001:db8::ffff:2"), 429)
        self.assertEqual(forwarded(service, "2001:db8:0:1::1"), 200)

    def test_a_list_of_proxies_is_believed_and_no_other_peer(self) -> None:
        config = "trusted_proxies: [127.0.0.1, 10.0.0.0/8]\nlimits: {api: 1/1h}"
        service = self.serve(config=config)
        self.assertEqual(forwarded(service, "203.0.113.1, 192.0.2.7, 10.0.0.1"), 200)
        self.assertEqual(forwarded(service, "192.0.2.7"), 429)
        self.assertEqual(forwarded(service, "192.0.2.8", source="127.0.0.2"), 200)
        self.assertEqual(forwarded(service, "192.0.2.9", source="127.0.0.2"), 429)
        local = self.serve(config=config, listen=str(self.directory / "socket"))
        self.assertEqual(forwarded(local, "192.0.2.7, 10.0.0.1"), 429)
        self.assert_error(ask(local.address, "/auth/api"), 400, "X-Forwarded-For")

    def test_subject_plan_and_cost_come_from_headers(self) -> None:
        service = self.serve(
            config="""
            limits:
              api:
                rules: 10/1h
                subject: header X-Key
                plan: header X-Plan
                cost: header X-Cost
                headers: x
                plans: {pro: 100/1h}
                subjects: {acme: pro}
                allow: [192.0.2.0/24]
        """
        )
        for headers, remaining in [
            (["x-key: ann"], "9"),
            (["X-Key: ann  ", "X-Cost: 3"], "6"),
            (["X-Key: ann", "X-Plan: pro"], "95"),
            (["X-Key: bo", "X-Plan: other"], "9"),
            (["X-Key: acme"], "99"),
            (["X-Key: ann", "X-Forwarded-For: 192.0.2.1"], None),
            # A client with no key is limited by its address, which no key can stand for.
            ([], "9"),
            (["X-Key:"], "8"),
            (["X-Key: 127.0.0.1"], "9"),
            (["X-Key: 192.0.2.1"], "9"),
            (["X-Key: anonymous 127.0.0.1", "X-Forwarded-For: 203.0.113.1"], "9"),
        ]:
            answer = ask(service.address, "/auth/api", *headers)
            self.assertEqual(
                (answer.status, answer.headers["X-RateLimit-Remaining"]), (200, remaining), headers
            )
        self.assert_error(ask(service.address, "/auth/api", "X-Key: a", "X-Key: b"), 400, "twice")
        for cost in "0", "-1", "1x", "9" * 40:
            self.assert_error(ask(service.address, "/auth/api", f"X-Cost: {cost}"), 400, "X-Cost")

    def test_several_limits_are_one_hit(self) -> None:
        service = self.serve(
            config="""
            limits:
              each: 5/1h
              everyone: {rules: 1/1h, subject: all, headers: off}
        """
        )
        self.assertEqual(ask(service.address, "/auth/each,everyone").status, 200)
        refused = ask(service.address, "/auth/each,everyone", source="127.0.0.2")
        self.assertEqual(refused.status, 429)
        self.assertEqual(
            [name for name in refused.headers if "Rate" in name or "Retry" in name], ["Retry-After"]
        )
        self.assertEqual(self.remaining("each", "127.0.0.2", "5/1h"), 5)
        self.assert_error(ask(service.address, "/auth/each,"), 404, "no limit ''")

    def test_a_token_guards_all_but_the_health_check(self) -> None:
        service = self.serve("--limit", "api=9/1h", environment={"CASKIT_SERVE_TOKEN": TOKEN})
        self.assertEqual(ask(service.address, "/healthz").body, b"ok\n")
        for path in "/auth/api", "/auth_request/api", "/v1/hit", "/metrics":
            for guess in "", TOKEN[:-1], TOKEN[:-1] + "0", TOKEN + "0":
                self.assert_error(
                    ask(
                        service.address,
                        f"{path}?token={guess}",
                        f"Authorization: Bearer {guess}",
                        f"Caskit-Token: {guess}",
                    ),
                    401,
                    "token",
                )
        for query, *headers in [
            ("", f"Authorization: bearer {TOKEN}"),
            ("?token=x", f"Caskit-Token: {TOKEN}", "Authorization: Bearer own"),
            (f"?token={TOKEN}",),
        ]:
            self.assertEqual(ask(service.address, "/auth/api" + query, *headers).status, 200)
        self.assertEqual(self.remaining("api", "127.0.0.1", "9/1h"), 6)
