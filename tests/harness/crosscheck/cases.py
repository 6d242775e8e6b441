"""The commands whose waits are explained, each with the servers that it needs."""
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

from harness import REPO, free_port, require, running, server
from realprograms.programs import MAX_SECONDS, postgres

NGINX_CONFIGURATION = """
    daemon off; master_process off; pid nginx.pid; error_log stderr notice;
    events {{}}
    http {{
        access_log off;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
        uwsgi_temp_path .; scgi_temp_path .;
        server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://127.0.0.1:{behind}; }} }}
    }}
"""


@dataclass
class Case:
    command: list[object]
    # Roots that the case is built to have, as a thread's name and a kind.
    expected: list[tuple[str, str]]


def alias(program: object, path: Path) -> Path:
    """The same program, whose threads will have the last part of `path` as their name."""
    path.symlink_to(shutil.which(str(program)) or sys.exit(f"{program} is not installed"))
    return path


@contextmanager
def row_lock(home: Path) -> Iterator[Case]:
    """Four clients update a row that a fifth keeps locked while it does nothing.

    The deadlock timer is so short that it wakes each waiting backend in vain. The scheduler's
    events show that only if the backend goes straight back to its wait. So the timers are apart,
    or the checks would contend for a lock of their own; and no commit waits for the disk, or a
    timer could end a wait just as the row comes free.
    """
    update = "update pgbench_branches set bbalance = bbalance + 1;\n"
    (home / "update.sql").write_text("\\set ms 20 + 15 * :client_id\nset deadlock_timeout = :ms;\n"
                                     "set synchronous_commit = off;\n" + update)
    (home / "idle.sql").write_text(f"begin;\n{update}\\sleep 100 ms\ncommit;\n\\sleep 20 ms\n")
    with postgres() as database:
        pgbench, *address = database.load[:database.load.index("-n") + 1]
        with running([alias(pgbench, home / "idler"), *address, "-f", home / "idle.sql",
                      "-T", MAX_SECONDS, "postgres"], stdout=DEVNULL):
            yield Case([pgbench, *address, "-f", home / "update.sql", "-c", 4, "-j", 4, "-T", 2,
                        "postgres"], [("idler", "timer"), ("postgres", "cpu")])


@contextmanager
def three_tiers(home: Path) -> Iterator[Case]:
    """Three clients ask nginx, which asks an application, which asks Redis."""
    redis_port = free_port()
    with server([require("redis-server", "redis-server"), "--bind", "127.0.0.1", "--port",
                 redis_port, "--save", "", "--enable-debug-command", "local"],
                "Ready to accept", cwd=home):
        application_port = free_port()
        with server([alias("/usr/bin/python3", home / "application"), "-B",
                     Path(__file__).with_name("application.py"), application_port, redis_port],
                    "listening"):
            port = free_port()
            (home / "nginx.conf").write_text(
                NGINX_CONFIGURATION.format(port=port, behind=application_port))
            (home / "urls").write_text(f"http://127.0.0.1:{port}/[1-40]\n" * 3)
            with server([require("nginx", "nginx"), "-p", home, "-e", "stderr", "-c",
                         "nginx.conf"], "getrlimit", signal.SIGTERM):
                yield Case(["xargs", "-a", home / "urls", "-n", 1, "-P", 3,
                            require("curl", "curl"), "-sSf", "--noproxy", "*"],
                           [("redis-server", "timer"), ("redis-server", "cpu"),
                            ("application", "cpu")])


@contextmanager
def build(home: Path, whole: bool) -> Iterator[Case]:
    """A build of bpfprof from this tree, into a new directory."""
    output = home / "build"
    make: list[object] = ["make", "-s", "-C", REPO, "-j2", "say=", f"O={output}"]
    if not whole:
        # The BPF skeletons, which every object waits for, would take most of the time.
        sources = sorted(REPO.glob("user/base/*.c"))[:6]
        make += ["SKELETONS=", *(output / f"obj/user/base/{source.stem}.o" for source in sources)]
    yield Case(make, [("cc1", "cpu")])


CASES: dict[str, Callable[[Path], AbstractContextManager[Case]]] = {
    "row-lock": row_lock,
    "three-tiers": three_tiers,
    "few-files": partial(build, whole=False),
    "whole-build": partial(build, whole=True),
}
