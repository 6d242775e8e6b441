"""upstream.py ADDRESS SECONDS: answers each HTTP request on port 80 after so long."""
import socket
import sys
import time

with socket.create_server((sys.argv[1], 80)) as listener:
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as client:
            client.recv(65536)
            time.sleep(float(sys.argv[2]))
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
