"""The JSON API."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from serve_case import ServeCase, ask, connect, post, read_answer, request_text


class Api(ServeCase):
    def test_a_hit_spends_and_a_peek_does_not(self) -> None:
        service = self.serve("--limit", "api=minute=3/1m")
        self.assertEqual(
            post(service, "hit", limit="api", subject="ann", cost=2).json,
            {
                "allowed": True,
                "remaining": 1,
                "retry_after_ms": 0,
                "degraded": False,
                "rule": "minute",
                "after_loss": True,
            },
        )
        self.assertEqual(post(service, "peek", limit="api", subject="ann").status, 200)
        self.assertEqual(self.remaining("api", "ann", "3/1m"), 1)
        refusal = post(service, "hit", limit="api", subject="ann", cost=2.0)
        self.assertEqual((refusal.status, refusal.json["allowed"]), (429, False))
        self.assertIn(refusal.json["retry_after_ms"], range(30000, 60001))
        self.assertIn(int(refusal.headers["Retry-After"]), range(30, 61))
        self.assertEqual(refusal.headers["RateLimit-Policy"], '"minute";q=3;w=60')
        self.assertIsNone(
            post(service, "hit", limit="api", subject="bo", cost=4).json["retry_after_ms"]
        )

    def test_copies_admit_exactly_the_limit_on_kept_connections(self) -> None:
        services = [self.serve("--limit", "api=100/1h") for _ in range(2)]
        hit = request_text("/v1/hit", body=b'{"limit": "api", "subject": "ann"}')

        def statuses(index: int) -> list[int]:
            with connect(services[index % 2].address) as connection:
                return [
                    connection.sendall(hit) or read_answer(connection).status for _ in range(20)
                ]

        with ThreadPoolExecutor(16) as pool:
            everything = sum(pool.map(statuses, range(16)), [])
        self.assertEqual((everything.count(200), everything.count(429)), (100, 220))

    def test_refund_and_reset(self) -> None:
        service = self.serve("--limit", "api=9/1h")
        post(service, "hit", limit="api", subject=42, cost=3, id="first")
        post(service, "hit", limit="api", subject="42", id=None)
        for refunded in 3, 0:
            self.assertEqual(
                post(service, "refund", limit="api", subject="42", id="first").json,
                {"refunded": refunded},
            )
        self.assertEqual(self.remaining("api", "42", "9/1h"), 8)
        self.assertEqual(
            post(service, "reset", limit="api", subject="42").json, {"forgotten": True}
        )
        self.assertEqual(self.remaining("api", "42", "9/1h"), 9)

    def test_parts_are_spent_together_or_not_at_all(self) -> None:
        service = self.serve("--limit", "user=5/1h", "--limit", "ip=1/1h")
        parts = [{"limit": "user", "subject": "ann"}, {"limit": "ip", "address": "2001:db8::7"}]
        self.assertEqual([post(service, "hit", parts=parts).status for _ in range(2)], [200, 429])
        self.assertEqual(self.remaining("user", "ann", "5/1h"), 4)
        self.assertEqual(self.remaining("ip", "2001:db8::/64", "5/1h"), 4)

    def test_a_cost_is_settled_or_charged_afterwards(self) -> None:
        service, other = (self.serve("--limit", "api=1000/1h") for _ in range(2))
        ann = {"limit": "api", "subject": "ann"}
        tickets = [
            post(service, "hit", **ann, cost=400, ticket=True).json.get("ticket") for _ in range(3)
        ]
        self.assertIsNone(tickets[2])
        for ticket, cost in zip(tickets, (100, 0)):
            self.assertEqual(post(other, "settle", **ann, ticket=ticket, cost=cost).json, {})
        self.assertEqual(self.remaining("api", "ann", "1000/1h"), 900)
        for damaged in tickets[0][:-2], tickets[0] + "\0", "", 7:
            self.assert_error(post(other, "settle", **ann, ticket=damaged, cost=9), 400, "ticket")
        self.assert_error(post(other, "settle", **ann, ticket=tickets[0]), 400, "'cost' is missing")
        self.assertEqual(post(service, "charge", **ann, cost=2000).status, 200)
        self.assertEqual(self.remaining("api", "ann", "5000/1h"), 2900)

    def test_a_slot_is_held_until_it_is_released(self) -> None:
        service = self.serve(
            config="""
            limits:
              jobs: {rules: 1 concurrent, subjects: {root: unlimited}}
              api: 9/1h
        """
        )
        ann, root = ({"limit": "jobs", "subject": name} for name in ("ann", "root"))
        ticket = post(service, "hit", **ann).json["ticket"]
        self.assertEqual(post(service, "hit", **ann).status, 429)
        self.assertEqual(
            [
                post(service, verb, **ann, ticket=ticket).status
                for verb in ("renew", "release", "renew")
            ],
            [200, 200, 409],
        )
        tickets = post(service, "hit", parts=[root, {**ann, "limit": "api"}, ann]).json["tickets"]
        self.assertIsNone(tickets[1])
        self.assertEqual(post(service, "release", **root, ticket=tickets[0]).status, 200)
        self.assertEqual(post(service, "hit", **ann).status, 429)
        self.assertEqual(post(service, "release", **ann, ticket=tickets[2]).status, 200)
        self.assertEqual(post(service, "hit", **ann).status, 200)
        self.assert_error(ask(service.address, "/auth/jobs"), 500, "never sees a response end")

    def test_waiting_booking_and_blocking(self) -> None:
        service = self.serve("--limit", "fast=1/300ms", "--limit", "slow=1/10m")
        began = time.monotonic()
        self.assertEqual(
            [
                post(service, "hit", limit="fast", subject="ann", wait_ms=9000).status
                for _ in range(3)
            ],
            [200] * 3,
        )
        self.assertGreater(time.monotonic() - began, 0.59)
        ann = {"limit": "slow", "subject": "ann"}
        bookings = [post(service, "book", **ann, wait_ms=900000) for _ in range(3)]
        self.assertEqual([each.status for each in bookings], [200, 200, 429])
        self.assertIn(bookings[1].json["wait_ms"], range(540000, 600001))
        self.assert_error(post(service, "hit", **ann, wait_ms=60001), 400, "/v1/book")
        post(service, "block", limit="fast", subject="bo", duration_ms=3600000)
        blocked = post(service, "hit", limit="fast", subject="bo")
        self.assertEqual((blocked.status, blocked.json["blocked"]), (429, True))

    def test_a_block_that_would_stop_nothing_is_refused(self) -> None:
        limit = "{rules: 9/1h, subjects: {monitor: unlimited}, allow: 10.0.0.0/8}"
        service = self.serve(config=f"limits: {{api: {limit}}}")
        for who in {"subject": "monitor"}, {"address": "10.0.0.1"}:
            answer = post(service, "block", limit="api", duration_ms=60000, **who)
            self.assert_error(answer, 400, "has no limit")

    def test_a_body_may_begin_with_a_byte_order_mark(self) -> None:
        service = self.serve(config="limits: {api: 9/1h}")
        body = json.dumps({"limit": "api", "subject": "ann"}).encode("utf-8-sig")
        self.assertEqual(ask(service.address, "/v1/hit", body=body).json["remaining"], 8)

    def test_plans_and_the_allowlist(self) -> None:
        service = self.serve(
            config="""
            limits:
              api:
                rules: 10/1h
                cost: 2
                plans: {pro: 100/1h}
                subjects: {acme: 1000/1h, monitor: unlimited}
                allow: 10.0.0.0/8
        """
        )
        for members, remaining in [
            ({"subject": "ann"}, 8),
            ({"subject": "bo", "plan": "pro"}, 98),
            ({"subject": "acme", "plan": "pro"}, 998),
            ({"subject": "monitor"}, None),
            ({"address": "10.1.2.3"}, None),
            ({"subject": "10.1.2.3"}, 8),
            ({"subject": "monitor\0"}, 8),
        ]:
            answer = post(service, "hit", limit="api", **members)
            self.assertEqual((answer.status, answer.json["remaining"]), (200, remaining), members)

    def test_any_bytes_in_a_subject_stay_text(self) -> None:
        service = self.serve("--limit", "api=2/1h")
        subjects = [
            "a",
            "a\0",
            "a\0b",
            "a b",
            "a\r\nflush_all\r\n",
            '"}\\',
            "%00",
            "é😀",
            "",
            "x" * 60000,
            "x" * 59999 + "y",
        ]
        for remaining in 1, 0:
            for subject in subjects:
                answer = post(service, "hit", limit="api", subject=subject)
                self.assertEqual((answer.status, answer.json["remaining"]), (200, remaining))
        ask(service.address, "/v1/hit", body=b'{"limit": "api", "subject": "\xff\xfe"}')
        self.assertEqual(self.remaining("api", b"\xff\xfe", "2/1h"), 1)
        name = '"\r\nSet-Cookie: a\\'
        answer = post(service, "hit", limit=name, subject="a")
        self.assert_error(answer, 404, name)
        self.assertNotIn("Set-Cookie", answer.headers)

    def test_a_bad_request_names_its_fault_and_spends_nothing(self) -> None:
        service = self.serve("--limit", "api=9/1h")
        ann = {"limit": "api", "subject": "ann"}
        for members, cause in [
            ({"limit": "api"}, "either 'subject' or 'address'"),
            ({**ann, "address": "::1"}, "either 'subject' or 'address'"),
            ({"limit": "api", "address": "here"}, "not an IPv4 or IPv6 address"),
            ({**ann, "subject": ["ann"]}, "'subject' must be a string"),
            ({**ann, "subject": "\ud800"}, "half a surrogate pair"),
            ({**ann, "cots": 2}, "'cots' is not a member"),
            ({**ann, "plan": "gold"}, "no plan 'gold'"),
            *[
                ({**ann, "cost": cost}, "'cost' must be a whole number")
                for cost in (0, -1, 1.5, "1", 2**64, True, float("nan"))
            ],
            ({"parts": []}, "from 1 to 16"),
            ({"parts": [ann] * 17}, "from 1 to 16"),
            ({"parts": ann}, "from 1 to 16"),
            ({"parts": [ann, 1]}, "must be an object"),
            ({"parts": [ann], "cost": 2}, "beside 'parts'"),
        ]:
            self.assert_error(post(service, "hit", **members), 400, cause)
        whole = json.dumps(ann).encode()
        for body in b"", b"[]", b"limit=api", whole[:-1], whole + b"}", b'{"a":' + b"[" * 60000:
            answer = ask(service.address, "/v1/hit", body=body)
            self.assert_error(answer, 400, "bad JSON")
            self.assertNotIn("jq", answer.json["error"])
        self.assert_error(
            ask(service.address, "/v1/hit", body=whole[:-1] + b',"subject":"bo"}'),
            400,
            "given twice",
        )
        self.assert_error(post(service, "refund", **ann), 400, "'id' is missing")
        self.assert_error(post(service, "spend", **ann), 404, "no call 'spend'")
        self.assert_error(ask(service.address, "/v1/hit"), 405, "POST")
        self.assert_error(ask(service.address, "/"), 404, "/auth/NAME")
        self.assert_error(
            ask(service.address, "/v1/hit", "Origin: https://example.org", body=whole),
            403,
            "web page",
        )
        self.assertEqual(self.remaining("api", "ann", "9/1h"), 9)
