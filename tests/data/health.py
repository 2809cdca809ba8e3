"""A gRPC server. Of its three ports the second has TLS, and the third no health service."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc  # type: ignore
from grpc_health.v1 import health, health_pb2, health_pb2_grpc  # type: ignore

STATUS = health_pb2.HealthCheckResponse


def main() -> None:
    clear, secure, without_health = (f"127.0.0.1:{port}" for port in sys.argv[1:])
    statuses = health.HealthServicer()
    statuses.set("app.Up", STATUS.SERVING)
    statuses.set("app.Down", STATUS.NOT_SERVING)
    statuses.set("app.Late", STATUS.NOT_SERVING)
    server = grpc.server(ThreadPoolExecutor())
    health_pb2_grpc.add_HealthServicer_to_server(statuses, server)
    server.add_insecure_port(clear)
    identity = (Path("server.key").read_bytes(), Path("server.pem").read_bytes())
    server.add_secure_port(secure, grpc.ssl_server_credentials([identity]))
    server.start()
    bare = grpc.server(ThreadPoolExecutor())
    bare.add_insecure_port(without_health)
    bare.start()
    print("listening", flush=True)
    while not Path("go").exists():
        time.sleep(0.01)
    statuses.set("app.Late", STATUS.SERVING)
    server.wait_for_termination()


main()
