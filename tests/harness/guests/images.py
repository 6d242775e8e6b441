"""What a guest needs: an emulator, a kernel with its modules, busybox, and a foreign userland."""

import lzma
import os
import shutil
import time
from pathlib import Path

from . import HOST_ARCH, GuestError, cache, tool
from .archive import Archive

USERLAND_SUITE = "bookworm"

# Name: the suite, and the metapackage that depends on its current image.
KERNELS = {
    "5.10": ("bullseye", "linux-image-{arch}"),
    "6.1": ("bookworm-security", "linux-image-{arch}"),
    "6.12": ("bookworm-security", "linux-image-6.12-{arch}"),
    "latest": ("trixie-backports", "linux-image-{arch}"),
}
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
UNUSED_MODULES = tuple(f"*/kernel/{name}" for name in (
    "sound", "drivers/gpu", "drivers/media", "drivers/infiniband", "drivers/staging",
    "drivers/iio", "drivers/usb", "drivers/net/ethernet", "drivers/net/wireless"))

# Debian 12's QEMU can miss a change to code that another emulated CPU is translating. Attaching to
# a tracepoint is such a change, so its guests now and then crash or never fire the tracepoint.
EMULATOR_SUITE = "trixie"
EMULATOR_PACKAGES = ("qemu-system-x86", "qemu-system-arm")

SYSROOT_PACKAGES = """
    libc6-dev libstdc++-12-dev libbpf-dev libdw-dev libelf-dev libjansson-dev libcap-dev libpfm4-dev
    libiberty-dev liblzma-dev libzstd-dev zlib1g-dev libcmocka-dev uthash-dev
    libevent-dev libprotobuf-c-dev libdebuginfod-dev libsqlite3-dev libcurl4-openssl-dev musl-dev
    base-files bash bats coreutils crun dash diffutils findutils grep gzip jq kmod libc-bin
    libcap2-bin linux-perf mawk mount procps sed util-linux
""".split()
SYSROOT_UNUSED = tuple(f"./usr/share/{name}" for name in ("doc", "info", "locale", "man"))
# What the packages' install scripts would have made.
SYSROOT_LINKS = {"usr/bin/awk": "mawk"}
SYSROOT_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/usr/sbin/nologin\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
}


def kernel(arch: str, name: str) -> Path:
    """A directory with vmlinuz, modules/RELEASE, and boot-modules/ named in load order."""
    if name not in KERNELS:
        raise GuestError(f"unknown kernel '{name}'; choose from {', '.join(KERNELS)}")
    suite, metapackage = KERNELS[name]

    def build(result: Path, scratch: Path) -> None:
        archive, tree = Archive(arch, suite, scratch), scratch / "tree"
        release = _download_kernel(archive, metapackage.format(arch=arch))
        archive.unpack(tree, UNUSED_MODULES)
        tool("depmod", "--basedir", tree, release)
        _copy_boot_modules(tree, release, result / "boot-modules")
        image = next(path for path in tree.rglob("vmlinuz*") if not path.is_symlink())
        shutil.copy(image, result / "vmlinuz")
        (tree / "usr/lib/modules").rename(result / "modules")

    week = time.strftime("%G-%V") if name == "latest" else None
    recipe = (suite, metapackage, BOOT_MODULES, UNUSED_MODULES, week)
    return cache.entry(f"linux-{name}-{arch}", recipe, build)


def _download_kernel(archive: Archive, metapackage: str) -> str:
    images = [name for name in archive.dependencies(metapackage) if name.startswith("linux-image-")]
    if not images:
        raise GuestError(f"{metapackage} names no kernel image; update KERNELS in {__file__}")
    release = images[0].removeprefix("linux-image-")
    # Recent images are empty, and depend on one package for the binary and one for the modules.
    parts = [name for name in archive.dependencies(images[0]) if name.endswith(release)]
    archive.download([images[0], *parts])
    return release


def _copy_boot_modules(tree: Path, release: str, target: Path) -> None:
    plan = tool("modprobe", "--config", os.devnull, "--dirname", tree, "--set-version", release,
                "--show-depends", "--all", *BOOT_MODULES)
    files = [line.removeprefix("insmod ").strip()
             for line in plan.splitlines() if line.startswith("insmod ")]
    target.mkdir()
    for order, file in enumerate(dict.fromkeys(files)):
        data = Path(file).read_bytes()
        (target / f"{order:02}.ko").write_bytes(
            lzma.decompress(data) if file.endswith(".xz") else data)


def emulator(program: str) -> list[str]:
    """The command that starts it, with the libraries and firmware of its own suite."""
    def build(result: Path, scratch: Path) -> None:
        archive = Archive(HOST_ARCH, EMULATOR_SUITE, scratch)
        archive.download_with_dependencies(EMULATOR_PACKAGES)
        archive.unpack(result, SYSROOT_UNUSED)
        _make_links_relative(result)

    usr = cache.entry(f"qemu-{HOST_ARCH}", (EMULATOR_SUITE, EMULATOR_PACKAGES), build) / "usr"
    loader = next(usr.glob("lib/*-linux-gnu/ld-linux-*.so.*"))
    return [str(loader), "--library-path", str(loader.parent), str(usr / "bin" / program),
            "-L", str(usr / "share/qemu"), "-L", str(usr / "share/seabios")]


def quick_jq(arch: str) -> Path:
    """A tree whose launch/jq runs, in a guest that has the tree at /run/jq.

    Debian 12's jq takes a second to start under emulation, and Debian 13's a fraction of that.
    """
    def build(result: Path, scratch: Path) -> None:
        archive = Archive(arch, EMULATOR_SUITE, scratch)
        archive.download_with_dependencies(["jq"])
        archive.unpack(result, SYSROOT_UNUSED)
        _make_links_relative(result)
        found = next(result.glob("usr/lib/*-linux-gnu/ld-linux-*.so.*"))
        loader, launcher = "/run/jq" / found.relative_to(result), result / "launch/jq"
        launcher.parent.mkdir()
        launcher.write_text(f'#!/bin/sh\nexec {loader} --library-path {loader.parent} '
                            '/run/jq/usr/bin/jq "$@"\n')
        launcher.chmod(0o755)

    return cache.entry(f"jq-{arch}", EMULATOR_SUITE, build)


def busybox(arch: str) -> Path:
    def build(result: Path, scratch: Path) -> None:
        archive = Archive(arch, USERLAND_SUITE, scratch)
        archive.download(["busybox-static"])
        archive.unpack(scratch / "tree")
        shutil.copy(scratch / "tree/bin/busybox", result)

    return cache.entry(f"busybox-{arch}", USERLAND_SUITE, build) / "busybox"


def sysroot(arch: str) -> Path:
    """One tree to link against and to run in, so that both see the same libraries."""
    def build(result: Path, scratch: Path) -> None:
        archive = Archive(arch, USERLAND_SUITE, scratch)
        archive.download_with_dependencies(SYSROOT_PACKAGES)
        archive.unpack(result, SYSROOT_UNUSED)
        _make_links_relative(result)
        for name, target in SYSROOT_LINKS.items():
            (result / name).symlink_to(target)
        for name, text in SYSROOT_FILES.items():
            (result / name).write_text(text)

    recipe = (USERLAND_SUITE, SYSROOT_PACKAGES, SYSROOT_UNUSED, SYSROOT_LINKS, SYSROOT_FILES)
    return cache.entry(f"sysroot-{arch}", recipe, build)


def _make_links_relative(root: Path) -> None:
    """The cross linker would follow an absolute link out to the host's files."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
