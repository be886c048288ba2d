"""An OpenAI-compatible endpoint on loopback that fails as it is told to."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(text):
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return 200, {"choices": [{"message": {"content": text}}], "usage": usage}, {}


@contextmanager
def mock_endpoint():
    """Set `answer` to a function from a post's text to (status, body, headers)."""
    mock = SimpleNamespace(requests=[], at_once=0, most_at_once=0, redirect=None)
    mock.answer = lambda text: completion(f"About {text}.")
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if mock.redirect:
                self.send_response(307)
                self.send_header("Location", mock.redirect)
                return self.end_headers()
            content = body["messages"][-1]["content"]
            prompt = content if isinstance(content, str) else content[-1]["text"]
            text = prompt.rpartition("Post: ")[2]
            seen = {"path": self.path, "headers": self.headers, "time": time.monotonic()}
            with lock:
                mock.requests.append(SimpleNamespace(body=body, prompt=prompt, text=text, **seen))
                mock.at_once += 1
                mock.most_at_once = max(mock.most_at_once, mock.at_once)
            status, reply, headers = mock.answer(text)
            with lock:
                mock.at_once -= 1
            data = reply.encode() if isinstance(reply, str) else json.dumps(reply).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in ({"Content-Type": "application/json"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        mock.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield mock
        server.shutdown()
