"""The worker. It ships each order that the app has queued."""

import os

import psycopg
import redis

database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
queue = redis.Redis.from_url(os.environ["REDIS_URL"])

print("waiting for orders")
while True:
    if job := queue.blpop(["orders"], timeout=1):
        order = int(job[1])
        print(f"shipping order {order}")
        database.execute("update orders set state = 'shipped' where id = %s", [order])
