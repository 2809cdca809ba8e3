"""The app. GET lists the orders, and POST places one and queues it for the worker."""

import json
import os
from collections.abc import Iterable
from urllib.parse import parse_qs
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import psycopg
import redis

database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
queue = redis.Redis.from_url(os.environ["REDIS_URL"])


def app(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if request["REQUEST_METHOD"] == "POST":
        form = parse_qs(request["wsgi.input"].read(int(request["CONTENT_LENGTH"])).decode())
        for (order,) in database.execute("insert into orders (item) values (%s) returning id", form["item"]):
            queue.rpush("orders", order)
    states = {item: state for item, state in database.execute("select item, state from orders order by id")}
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(states).encode()]


server = make_server("127.0.0.1", int(os.environ["API_PORT"]), app)
print(f"listening on port {server.server_port}")
server.serve_forever()
