"""A loopback server with a port for each way to fail. Every port speaks both HTTP and HTTPS."""

import json
import socket
import ssl
import struct
import threading
import time
from contextlib import suppress
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

# A fault that is a number answers with that status. Nothing listens on "refused".
PORTS = {
    "healthy": 8000,
    "refused": 8001,
    "reset": 8002,
    "closed": 8003,
    "cut": 8004,
    "silent": 8005,
    "untrusted": 8006,
    "shaky": 8007,
    "quota": 8008,
} | {str(status): 8000 + status for status in (401, 403, 404, 408, 429, 500, 502, 503, 504)}

# What container registries, S3 and Kubernetes call each status.
NAMES = {
    401: ("UNAUTHORIZED", "InvalidAccessKeyId", "Unauthorized"),
    403: ("DENIED", "AccessDenied", "Forbidden"),
    404: ("MANIFEST_UNKNOWN", "NoSuchBucket", "NotFound"),
    429: ("TOOMANYREQUESTS", "SlowDown", "TooManyRequests"),
}
TLS_HANDSHAKE = b"\x16"


def error_body(status: int, client: str) -> tuple[str, str]:
    """The type and text of an error as the client's usual server words it. Other statuses come from a proxy."""
    phrase = HTTPStatus(status).phrase
    if status in NAMES:
        registry, s3, kubernetes = NAMES[status]
        if client.startswith(("docker", "skopeo", "containers")):
            error = {"code": registry, "message": registry.lower().replace("_", " ")}
            return "application/json", json.dumps({"errors": [error]})
        if client.startswith("aws"):
            return "application/xml", f"<Error><Code>{s3}</Code><Message>{phrase}</Message></Error>"
        if client.startswith(("kubectl", "github")):
            fields = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": kubernetes, "code": status}
            return "application/json", json.dumps(fields | {"message": phrase})
    return "text/plain", f"{phrase}\n"


class Handler(SimpleHTTPRequestHandler):
    server: "Server"

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault
        if fault == "shaky":
            # Each path fails once, so a client that retries warns and then gets through.
            fault = "healthy" if self.path in self.server.asked else "reset"
            self.server.asked.add(self.path)
        if fault.isdigit():
            self.answer(int(fault), *error_body(int(fault), self.headers.get("User-Agent", "").lower()))
        elif fault == "quota":
            self.answer(403, "application/json", json.dumps({"message": "API rate limit exceeded for this user."}))
        elif fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif fault == "cut":
            self.answer(
                200, "text/html" if "/simple/" in self.path else "application/json", "{" + " " * 99, length=100_000
            )
        elif fault != "closed":
            super().do_GET()

    do_HEAD = do_POST = do_PUT = do_GET

    def answer(self, status: int, kind: str, body: str, length: int = 0) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(length or len(body)))
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="mirror"')
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, fault: str, files: Path, key_and_certificate: Path) -> None:
        super().__init__(("127.0.0.1", PORTS[fault]), Handler)
        self.files = files
        self.fault = fault
        self.asked: set[str] = set()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(key_and_certificate)

    def finish_request(self, request: socket.socket | tuple[bytes, socket.socket], client_address: object) -> None:
        assert isinstance(request, socket.socket)
        # Clients hang up on us in many ways, and that is the point.
        with suppress(OSError, ValueError):
            if self.fault == "silent":
                time.sleep(60)
                return
            if request.recv(1, socket.MSG_PEEK) == TLS_HANDSHAKE:
                request = self.tls.wrap_socket(request, server_side=True)
            Handler(request, client_address, self, directory=self.files)


def serve(files: Path, trusted: Path, untrusted: Path) -> None:
    """Listens on every port, until the process ends."""
    for fault in PORTS.keys() - {"refused"}:
        server = Server(fault, files, untrusted if fault == "untrusted" else trusted)
        threading.Thread(target=server.serve_forever, daemon=True).start()
