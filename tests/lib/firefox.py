"""firefox.py URL...: loads each page in headless Firefox, and prints what they show as JSON."""
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Its own traffic goes to a proxy on loopback that refuses it. That to loopback takes no proxy.
PREFERENCES = {"marionette.port": 0, "network.proxy.type": 1, "network.proxy.socks": "127.0.0.1",
               "network.proxy.socks_remote_dns": True, "network.proxy.failover_direct": False,
               "network.proxy.allow_bypass": False, "network.dns.disabled": True,
               "network.connectivity-service.enabled": False}
LOOK = """const graph = document.querySelector("#graph");
return {text: document.body.innerText, graph_height: graph ? graph.clientHeight : 0,
        columns: document.querySelectorAll("#navigator .column").length};"""


def receive(stream):
    digits = b""
    while (byte := stream.read(1)) not in (b":", b""):
        digits += byte
    return json.loads(stream.read(int(digits)))


def call(stream, command, parameters):
    message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
    stream.write(b"%d:%s" % (len(message), message))
    stream.flush()
    _, _, error, result = receive(stream)
    if error:
        sys.exit(f"{command}: {error}")
    return result


def look(port, urls):
    with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rwb") as stream:
        receive(stream)
        call(stream, "NewSession", {})
        for url in urls:
            call(stream, "Navigate", {"url": url})
            yield call(stream, "ExecuteScript", {"script": LOOK, "args": []})["value"]


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        preferences = {**PREFERENCES, "network.proxy.socks_port": dead.getsockname()[1]}
        Path(home, "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()))
        port = Path(home, "MarionetteActivePort")
        with subprocess.Popen(["firefox-esr", "--headless", "--marionette", "--profile", home],
                              env={**os.environ, "HOME": home}, stdout=sys.stderr) as firefox:
            try:
                while firefox.poll() is None and not (port.exists() and port.read_text()):
                    time.sleep(0.05)
                print(json.dumps(list(look(int(port.read_text()), sys.argv[1:]))))
            finally:
                firefox.terminate()


main()
