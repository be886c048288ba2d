"""The private Label Studio's process. It takes its port first, and says when it is ready.

Label Studio alone would bind the port only after a start of up to a minute, in which another
project's Label Studio can take it.
"""

import os
import sys
from pathlib import Path

from django.core.servers import basehttp

from labeler.studio import private
from labeler.studio.address import LOOPBACK, announcing


class _Handler(basehttp.WSGIRequestHandler):  # type: ignore[misc]
    # A reply is written in pieces, and the second would wait 40 ms for the first's acknowledgement.
    disable_nagle_algorithm = True


def main(folder: Path, ports: list[int]) -> None:
    http = _bind(ports)
    url = os.environ["LABEL_STUDIO_HOST"] = f"http://{LOOPBACK}:{http.server_port}"

    def serve(host: str, port: int) -> None:
        http.set_app(basehttp.get_internal_wsgi_application())
        with announcing(folder, url):
            http.serve_forever()

    from label_studio import server

    server._get_free_port = lambda port, debug: http.server_port
    server._app_run = serve
    sys.argv[1:] = ["start", "--no-browser"]
    private.main()


def _bind(ports: list[int]) -> basehttp.WSGIServer:
    """A server on the first of the ports that is free. Port 0 stands for any."""
    for port in ports:
        try:
            return basehttp.ThreadedWSGIServer(
                (LOOPBACK, port),
                _Handler,
                allow_reuse_address=os.name != "nt",  # on Windows it lets two servers share a port
            )
        except OSError as error:
            reason = f"Cannot listen on {LOOPBACK}:{port}: {error.strerror}."
    sys.exit(f"{reason} Change the setting server.studio_port.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(port) for port in sys.argv[2:]])
