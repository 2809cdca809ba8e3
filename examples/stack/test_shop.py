"""Tests that need every service."""

import json
import os
import time
import unittest
from urllib.request import urlopen

ORDERS = f"{os.environ['VITE_API_URL']}/orders"


def fetch(url: str, form: bytes | None = None) -> str:
    with urlopen(url, form) as reply:
        return reply.read().decode()


class Shop(unittest.TestCase):
    def test_the_page_posts_to_the_app(self) -> None:
        self.assertIn(f'action="{ORDERS}"', fetch(os.environ["WEB_URL"]))

    def test_an_order_is_shipped(self) -> None:
        fetch(ORDERS, b"item=teapot")
        limit = time.monotonic() + 30
        while json.loads(fetch(ORDERS))["teapot"] != "shipped":
            self.assertLess(time.monotonic(), limit, "the order was never shipped")
            time.sleep(0.02)
