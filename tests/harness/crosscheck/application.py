"""application.py PORT REDIS_PORT: for each request, computes and asks Redis two slow things."""
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUESTIONS = [b"DEBUG SLEEP 0.004\r\n", b'EVAL "for i = 1, 400000 do end return 1" 0\r\n']


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        sorted(range(10_000), key=str)
        with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as redis:
            for question in QUESTIONS:
                redis.sendall(question)
                if redis.recv(100)[:1] not in (b"+", b":"):
                    raise RuntimeError(f"Redis refused {question!r}")
        self.send_response_only(204)
        self.end_headers()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("listening", flush=True)
    server.serve_forever()
