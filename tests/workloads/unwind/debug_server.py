"""A debuginfod server for one file, on loopback. It prints its URL, and then each request.

usage: debug_server.py answering|silent BUILD_ID FILE
"""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

way, build_id, file = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if way == "silent":
            threading.Event().wait()
        if self.path != f"/buildid/{build_id}/debuginfo":
            self.send_error(404)
            return
        contents = Path(file).read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(contents)))
        self.end_headers()
        self.wfile.write(contents)

    def log_message(self, *_):
        print(self.path, flush=True)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
