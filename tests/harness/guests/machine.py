"""One boot: start QEMU, relay the command's output, and return its status.

The host and the guest's init meet in a shared "job" directory. The host puts the command there,
and the guest adds started, stdout, stderr and, last, status.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import ARCHES, HOST_ARCH, GuestError, GuestTimeout, images, tool
from .settings import Settings

# Architecture: emulator, board, serial console.
BOARDS = {
    "amd64": ("qemu-system-x86_64", "q35", "ttyS0"),
    "arm64": ("qemu-system-aarch64", "virt", "ttyAMA0"),
}
# With a thread for each CPU, QEMU can keep its translation of code that another CPU is patching.
# An x86 kernel patches through a breakpoint, and then loops for good on one that is long gone.
ACCELERATORS = {"amd64": "tcg,thread=single", "arm64": "tcg"}
# A crash ends QEMU at once. The crypto self-tests would take seconds of emulated boot.
KERNEL_OPTIONS = "quiet oops=panic panic=-1 cryptomgr.notests init_on_alloc=0 no_timer_check"
# On a busy host an emulated CPU can come up without a working timer, and the boot then hangs.
BOOT_SECONDS = 75
BOOT_ATTEMPTS = 3
POLL_SECONDS = 0.05
CONSOLE_LINES = 40


def run(arch: str, kernel: str, command: list[str], settings: Settings) -> int:
    if arch not in ARCHES:
        raise GuestError(f"unknown architecture '{arch}'; choose from {', '.join(ARCHES)}")
    if Path.cwd() == Path("/"):
        raise GuestError("the guest could write to all of /; start it from another directory")
    image = images.kernel(arch, kernel)
    with tempfile.TemporaryDirectory(prefix="bpfprof-guest.") as name:
        scratch = Path(name)
        job = scratch / "job"
        console = Path(settings.console or scratch / "console")
        shown = [Path(path).resolve(strict=True) for path in settings.share.split(":") if path]
        _write_job(job, command, shown, settings)
        qemu = [
            *_hardware(arch, kernel, settings),
            *_shares(arch, image, job, shown),
            *_disk(scratch / "disk", settings.disk),
            "-serial", f"file:{console}",
            "-kernel", str(image / "vmlinuz"),
            "-initrd", str(_initramfs(arch, image, scratch)),
            "-append", _kernel_options(arch, settings),
            *shlex.split(settings.qemu),
        ]
        for _ in range(BOOT_ATTEMPTS):
            exit_code = _supervise(qemu, job, int(settings.timeout))
            in_time = exit_code is not None
            failure = _boot_failure(exit_code, int(settings.timeout))
            if not failure or (job / "started").exists():
                break
            print(f"guest: {failure}, so it boots again", file=sys.stderr)
        else:
            _show_console(console)
            raise GuestError(f"no guest came up in {BOOT_ATTEMPTS} boots; see the messages above")
        if status := (job / "status").read_text():
            return int(status)
        _show_console(console)
    if not in_time:
        raise GuestTimeout(f"no result after {settings.timeout} s; raise GUEST_TIMEOUT")
    raise GuestError("the guest stopped before the command ended; see the messages above")


def _boot_failure(exit_code: int | None, timeout: int) -> str:
    """Faults of the emulator only. After a kernel's oops it exits with 0, and that is final."""
    if exit_code is None:
        return f"not up after {BOOT_SECONDS} s" if timeout > BOOT_SECONDS else ""
    # Two emulated CPUs can race while the kernel maps PCI devices, which fails an assertion.
    return f"QEMU died of signal {-exit_code} during the boot" if exit_code < 0 else ""


def _default_cpu(arch: str, kernel: str) -> str:
    if arch == "amd64":
        return "qemu64"
    # Cover CPUs with and without pointer authentication. QEMU's own cipher is the quick one.
    return "cortex-a72" if kernel in ("5.10", "6.1") else "max,pauth-impdef=on"


def _hardware(arch: str, kernel: str, settings: Settings) -> list[str]:
    emulator, board, _ = BOARDS[arch]
    return [*images.emulator(emulator),
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
            "-accel", ACCELERATORS[arch], "-machine", board,
            "-cpu", settings.cpu or _default_cpu(arch, kernel),
            "-smp", settings.smp, "-m", settings.memory]


def _kernel_options(arch: str, settings: Settings) -> str:
    aslr = "" if settings.aslr == "on" else "norandmaps"
    return f"console={BOARDS[arch][2]} {KERNEL_OPTIONS} {aslr} {settings.append}"


def _option_value(path: Path) -> str:
    return str(path).replace(",", ",,")


def _shares(arch: str, image: Path, job: Path, shown: list[Path]) -> list[str]:
    writable = {"job": job, "work": Path.cwd()}
    read_only = {
        "root": Path("/") if arch == HOST_ARCH else images.sysroot(arch),
        "modules": image / "modules",
        "jq": images.quick_jq(arch),
        **{f"shown{index}": path for index, path in enumerate(shown)},
    }
    options = []
    for tag, path in (writable | read_only).items():
        options += ["-virtfs", f"local,path={_option_value(path)},mount_tag={tag},multidevs=remap,"
                    f"security_model=none,readonly={'on' if tag in read_only else 'off'}"]
    return options


def _disk(file: Path, size: str) -> list[str]:
    if not size:
        return []
    tool("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0,lazy_journal_init=0", file, size)
    # With a queue for each CPU, requests would complete without the BLOCK softirq.
    return ["-drive", f"id=disk,if=none,format=raw,cache=unsafe,file={_option_value(file)}",
            "-device", "virtio-blk-pci,drive=disk,num-queues=1"]


def _write_job(job: Path, command: list[str], shown: list[Path], settings: Settings) -> None:
    job.mkdir()
    for name in "stdout", "stderr", "status":
        (job / name).touch()
    variables = {"workdir": str(Path.cwd()), "disk": settings.disk, "btf": settings.btf,
                 "shown": ":".join(map(str, shown))}
    lines = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
    lines.append(f"set -- {shlex.join(command)}\n")
    (job / "settings").write_text("\n".join(lines), errors="surrogateescape")
    shutil.copy(Path(__file__).with_name("job.sh"), job)


def _initramfs(arch: str, image: Path, scratch: Path) -> Path:
    tree, archive = scratch / "initramfs", scratch / "initramfs.cpio"
    shutil.copytree(image / "boot-modules", tree)
    shutil.copy(images.busybox(arch), tree)
    shutil.copy(Path(__file__).with_name("init.sh"), tree / "init")
    (tree / "init").chmod(0o755)
    tool("cpio", "--create", "--format=newc", "--owner=0:0", "-O", archive, cwd=tree,
         stdin="\n".join(path.name for path in tree.iterdir()))
    return archive


def _supervise(qemu: list[str], job: Path, timeout: int) -> int | None:
    """Copy the command's output to ours, and return QEMU's exit code; None if it was stopped."""
    began = time.monotonic()
    with (open(job / "stdout", "rb") as out, open(job / "stderr", "rb") as err,
          subprocess.Popen(qemu, stdin=subprocess.DEVNULL, stdout=sys.stderr) as process):
        try:
            while True:
                ended = process.poll() is not None
                for source, sink in (out, sys.stdout), (err, sys.stderr):
                    shutil.copyfileobj(source, sink.buffer)
                    sink.flush()
                limit = timeout if (job / "started").exists() else min(timeout, BOOT_SECONDS)
                if ended or time.monotonic() > began + limit:
                    return process.returncode
                time.sleep(POLL_SECONDS)
        finally:
            process.kill()


def _show_console(console: Path) -> None:
    if console.is_file():
        for line in console.read_text(errors="replace").splitlines()[-CONSOLE_LINES:]:
            print(f"console: {line}", file=sys.stderr)
