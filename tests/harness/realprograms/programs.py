"""The servers, each on a loopback port of its own, and the load for each."""
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, run
from typing import Any

from harness import free_port, redis, require, server

HERE = Path(__file__).parent
# Load ends with the check that wants it. These bounds are for a check that is killed.
MAX_SECONDS = 300
MAX_REQUESTS = 5_000_000
TOMCAT_SERVER = """<Server port="-1"><Service name="Catalina">
    <Connector address="127.0.0.1" port="{port}" maxKeepAliveRequests="-1"/>
    <Engine name="Catalina" defaultHost="localhost"><Host name="localhost"/></Engine>
</Service></Server>"""
TOMCAT_SERVLETS = """<web-app>
    <servlet><servlet-name>page</servlet-name><jsp-file>/index.jsp</jsp-file></servlet>
    <servlet><servlet-name>jsp</servlet-name>
        <servlet-class>org.apache.jasper.servlet.JspServlet</servlet-class></servlet>
    <servlet-mapping><servlet-name>page</servlet-name><url-pattern>/</url-pattern></servlet-mapping>
</web-app>"""
TOMCAT_PAGE = '<%@ page session="false" %><% synchronized (application) { Thread.sleep(1); } %>'


@dataclass
class Program:
    pid: int
    load: list[object]
    # The process for gdb to look at, once there is load.
    worker: Callable[[], int]


@contextmanager
def redis_server() -> Iterator[Program]:
    port = free_port()
    with redis(port) as pid:
        yield Program(pid, [require("redis-benchmark", "redis-tools"), "-h", "127.0.0.1",
                            "-p", port, "-c", 2, "-n", MAX_REQUESTS, "-r", 1000, "-t", "set"],
                      lambda: pid)


def postgres_directory() -> Path:
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not found:
        sys.exit("PostgreSQL is not installed; run: apt-get install postgresql")
    return found[-1].parent


def newest_child(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1])


@contextmanager
def postgres() -> Iterator[Program]:
    tools, port = postgres_directory(), free_port()
    pgbench = [str(tools / "pgbench"), "-h", "127.0.0.1", "-p", str(port), "-U", "bench"]
    with tempfile.TemporaryDirectory() as data:
        owner: dict[str, Any] = {"cwd": data}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            shutil.chown(data, "nobody")
            owner |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
        run([tools / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "bench", data],
            check=True, stdout=DEVNULL, **owner)
        command = [tools / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "",
                   "--autovacuum=off"]
        with server(command, "ready to accept", signal.SIGQUIT, **owner) as pid:
            run([*pgbench, "-i", "postgres"], check=True, capture_output=True)
            yield Program(pid, [*pgbench, "-n", "-c", 3, "-T", MAX_SECONDS, "postgres"],
                          lambda: newest_child(pid))


@contextmanager
def web_server(interpreter: str, source: str) -> Iterator[Program]:
    port = free_port()
    with server([interpreter, HERE / source, port], "listening") as pid:
        yield Program(pid, [sys.executable, HERE / "web_client.py", port, MAX_SECONDS],
                      lambda: pid)


@contextmanager
def gunicorn() -> Iterator[Program]:
    port = free_port()
    with server([require("gunicorn", "gunicorn"), "--threads", 4, "-b", f"127.0.0.1:{port}",
                 "wsgiref.simple_server:demo_app"], "Booting worker", signal.SIGQUIT) as pid:
        yield Program(pid, [sys.executable, HERE / "web_client.py", port, MAX_SECONDS],
                      lambda: newest_child(pid))


@contextmanager
def tomcat() -> Iterator[Program]:
    home, port = Path("/usr/share/tomcat10"), free_port()
    start = require(str(home / "bin/catalina.sh"), "tomcat10-common")
    with tempfile.TemporaryDirectory() as directory:
        base = Path(directory)
        for name, text in {"conf/server.xml": TOMCAT_SERVER.format(port=port),
                           "conf/web.xml": TOMCAT_SERVLETS,
                           "webapps/ROOT/index.jsp": TOMCAT_PAGE, "temp/empty": ""}.items():
            (base / name).parent.mkdir(parents=True, exist_ok=True)
            (base / name).write_text(text)
        with server([start, "run"], "Server startup",
                    env={**os.environ, "CATALINA_BASE": directory}) as pid:
            yield Program(pid, [sys.executable, HERE / "web_client.py", port, MAX_SECONDS],
                          lambda: pid)


PROGRAMS: dict[str, Callable[[], AbstractContextManager[Program]]] = {
    "redis": redis_server,
    "postgres": postgres,
    "python": lambda: web_server(require("/usr/bin/python3", "python3"), "web_server.py"),
    "node": lambda: web_server(require("node", "nodejs"), "web_server.js"),
    "gunicorn": gunicorn,
    "tomcat": tomcat,
}
