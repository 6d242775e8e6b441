"""web_server.py PORT: a thread for each client, which waits for its socket, a lock and the GIL."""
import json
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ledger = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        with ledger:
            time.sleep(0.0005)
        body = zlib.compress(json.dumps(sorted(range(500), key=str)).encode())
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("listening", flush=True)
    # A thread that wakes while a tracer is starting may go without its Python frames for one wait.
    # With the usual interval, this one would do so just then.
    server.serve_forever(poll_interval=3600)
