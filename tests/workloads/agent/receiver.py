"""receiver.py DIRECTORY [--tls PEM] ANSWER...: takes pushes on loopback, and answers as told.

Each request gets the next ANSWER, and the last one goes on: a status; STATUS:SECONDS, with
Retry-After; `partial`, OTLP's rejection in a 200; `reset`; `garbage`; or `hang`. It prints its
port, and then a line of JSON for each request. The bodies go to DIRECTORY/NUMBER.
"""
import argparse
import gzip
import itertools
import json
import socket
import ssl
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BODIES = {"200": b"", "partial": b"\n\x0b\x08\x01\x12\x07too old"}

parser = argparse.ArgumentParser()
parser.add_argument("directory", type=Path)
parser.add_argument("--tls")
parser.add_argument("answers", nargs="+")
options = parser.parse_args()
numbers = itertools.count()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        number = next(numbers)
        answer = options.answers[min(number, len(options.answers) - 1)]
        file = options.directory / f"{number:04}"
        file.write_bytes(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
        sys.stdout.write(json.dumps({"at": time.monotonic(), "path": self.path, "answer": answer,
                                     "headers": dict(self.headers), "file": str(file)}) + "\n")
        sys.stdout.flush()
        self.answer(answer)

    def answer(self, answer):
        self.close_connection = answer in ("reset", "garbage")
        if answer == "hang":
            threading.Event().wait()
        elif answer == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif answer == "garbage":
            self.wfile.write(b"\x1b[2J this is no HTTP\r\n\r\n")
        else:
            status, _, pause = answer.replace("partial", "200").partition(":")
            body = BODIES.get(answer, b"no\x1b[2J")
            self.send_response(int(status))
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Location", "/elsewhere")
            if pause:
                self.send_header("Retry-After", pause)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if options.tls:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(options.tls)
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("port", server.server_port, file=sys.stderr, flush=True)
server.serve_forever()
