"""web_client.py PORT SECONDS: three connections to a loopback server, each asking in a loop."""
import sys
import time
from http.client import HTTPConnection
from threading import Thread

MAX_REQUESTS = 500_000


def ask(port: int, deadline: float) -> None:
    connection = HTTPConnection("127.0.0.1", port)
    for _ in range(MAX_REQUESTS):
        if time.monotonic() > deadline:
            return
        connection.request("GET", "/")
        connection.getresponse().read()


if __name__ == "__main__":
    for _ in range(3):
        Thread(target=ask, args=(int(sys.argv[1]), time.monotonic() + float(sys.argv[2]))).start()
