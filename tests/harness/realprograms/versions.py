"""Runs the tests of each runtime against every version that bpfprof reads, from conda-forge."""
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple, Optional

from harness import BPFPROF, REPO, WORKLOADS


class Runtime(NamedTuple):
    package: str
    versions: str
    variable: str  # that names it to the tests
    path: str  # within its environment


RUNTIMES = {
    "python": Runtime("python", "3.9 3.10 3.11 3.12 3.13 3.14", "PYTHON", "bin/python3"),
    "java": Runtime("openjdk", "11 17 21 25", "JDK", "lib/jvm"),
    "node": Runtime("nodejs", "18 20 22 24", "NODE", "bin/node"),
    "go": Runtime("go-nocgo", "1.20 1.21 1.22 1.23 1.24 1.25 1.26", "GO", "bin/go"),
}
HOME = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "bpfprof"


def install(package: str, version: str) -> Optional[Path]:
    prefix = HOME / f"{package}-{version}"
    if not any(prefix.glob(f"conda-meta/{package}-*")):
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", str(prefix), "-c", "conda-forge",
                        f"{package}={version}"], stdin=subprocess.DEVNULL, capture_output=True)
    return prefix if any(prefix.glob(f"conda-meta/{package}-*")) else None


def check(name: str, version: str) -> bool:
    runtime = RUNTIMES[name]
    prefix = install(runtime.package, version)
    if not prefix:
        print(f"{name} {version}: skipped, as micromamba could not install it")
        return True
    environment = {**os.environ, runtime.variable: str(prefix / runtime.path),
                   "BPFPROF": str(BPFPROF), "WORKLOADS": str(WORKLOADS), "TEST_PLACE": "host"}
    environment.pop("PYTHONPATH", None)  # our own modules would hide some of the workloads'
    result = subprocess.run(["bats", "--tap", str(REPO / f"tests/e2e/runtimes-{name}.bats")],
                            env=environment, stdout=subprocess.PIPE, text=True)
    passed = sum(line.startswith("ok") and "# skip" not in line
                 for line in result.stdout.splitlines())
    print(f"{name} {version}: " + (f"FAILED:\n{result.stdout}" if result.returncode
                                   else f"{passed} tests passed"))
    return not result.returncode


def check_versions(names: list[str]) -> bool:
    if not shutil.which("micromamba"):
        print("skipped: other versions come from conda-forge, and there is no micromamba")
        return True
    return all([check(name, version) for name in names or RUNTIMES
                for version in RUNTIMES[name].versions.split()])
