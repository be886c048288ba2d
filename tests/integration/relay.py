"""A relay between two of our own servers on loopback, through which faults are injected."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay(ThreadingHTTPServer):
    """`meddle` gets the request and a function that sends it. It returns a reply, or None."""

    request_queue_size = 128

    def __init__(self, target, path=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{path}"
        self.path, self.outside = path, []
        """It serves the target under `path`, and notes the requests that go elsewhere."""
        self.client = httpx.Client(base_url=target, trust_env=False, timeout=120)
        self.meddle = None
        self.seconds = defaultdict(list)

    def send(self, request):
        started = time.perf_counter()
        reply = self.client.send(request)
        self.seconds[request.url.path].append(time.perf_counter() - started)
        return reply

    @contextmanager
    def meddling(self, meddle):
        self.meddle = meddle
        try:
            yield
        finally:
            self.meddle = None


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {x: self.headers[x] for x in ("Authorization", "Content-Type") if self.headers[x]}
        if not self.path.startswith(f"{self.server.path}/"):
            self.server.outside.append(self.path)
            self.send_error(404)
            return
        request = self.server.client.build_request(
            self.command, self.path.removeprefix(self.server.path), content=body, headers=headers
        )
        with suppress(httpx.HTTPError, OSError):  # the caller sees a dropped connection
            meddle, send = self.server.meddle, self.server.send
            if reply := meddle(request, send) if meddle else send(request):
                self.send_response(reply.status_code)
                self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
                self.end_headers()
                self.wfile.write(reply.content)

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def relay_to(target, path=""):
    with Relay(target, path) as relay, relay.client:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        yield relay
        relay.shutdown()
