"""Packages of any Debian suite and architecture, through an apt state of our own."""

import getpass
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import GuestError, find_tool, tool


def _mirror(security: bool) -> str:
    """The mirror that this machine's apt uses for its own release."""
    release = re.search(r"^VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text(), re.M)
    suite = (release[1] if release else "stable") + ("-security" if security else "")
    uris = tool("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)",
                f"Release: {suite}").split()
    if not uris:
        raise GuestError(f"apt has no source for {suite}; add Debian's to /etc/apt/sources.list")
    return uris[0]


class Archive:
    def __init__(self, arch: str, suite: str, scratch: Path) -> None:
        state = scratch / "apt"
        self._debs = state / "archives"
        for name in "lists/partial", "archives/partial", "empty":
            (state / name).mkdir(parents=True)
        (state / "status").touch()
        mirror = _mirror(suite.endswith("-security"))
        (state / "sources.list").write_text(f"deb [arch={arch}] {mirror} {suite} main\n")
        options = {
            "APT::Architecture": arch,
            "APT::Architectures": arch,
            "APT::Default-Release": "",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": getpass.getuser(),
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
            "Dir::Cache": state,
            "Dir::Cache::archives": self._debs,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": state / "empty",
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        self._options = [f"-o{key}={value}" for key, value in options.items()]
        tool("apt-get", *self._options, "--error-on=any", "update")

    def dependencies(self, package: str) -> list[str]:
        listing = tool("apt-cache", *self._options, "depends", "--important", package)
        return re.findall(r"^\s+Depends: (\S+)$", listing, re.M)

    def download(self, packages: Iterable[str]) -> None:
        tool("apt-get", *self._options, "download", *packages, cwd=self._debs)

    def download_with_dependencies(self, packages: Iterable[str]) -> None:
        tool("apt-get", *self._options, "install", "--yes", "--download-only", *packages)

    def unpack(self, root: Path, exclude: Sequence[str] = ()) -> None:
        """Unpack all downloads with /usr merged, as Debian does, but run no install script."""
        for name in "bin", "sbin", "lib":
            (root / "usr" / name).mkdir(parents=True)
            (root / name).symlink_to(f"usr/{name}")
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda deb: _extract(deb, root, exclude), self._debs.glob("*.deb")))


def _extract(deb: Path, root: Path, exclude: Sequence[str]) -> None:
    untar = [find_tool("tar"), "-x", "-C", str(root), "--keep-directory-symlink", "--no-same-owner",
             *(f"--exclude={pattern}" for pattern in exclude)]
    with subprocess.Popen([find_tool("dpkg-deb"), "--fsys-tarfile", deb],
                          stdout=subprocess.PIPE) as reader:
        failed = subprocess.run(untar, stdin=reader.stdout).returncode
    if failed or reader.returncode:
        raise GuestError(f"cannot unpack {deb.name}; check the free space in {root.parent}")
