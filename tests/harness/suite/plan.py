"""Which test files run where, read from their `runs-on:`, `also-on:` and `guest:` lines."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from guests import ARCHES, HOST_ARCH, GuestError
from guests.images import KERNELS
from guests.settings import Settings
from . import REPO, UsageError

HOST = "host"
PLACES = [HOST, *(f"{arch}-{kernel}" for arch in ARCHES for kernel in KERNELS)]
# The newest kernel changes under us, so it runs only on request, with the tests of this one.
LATEST_FOLLOWS = "6.12"

GuestSettings = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class TestFile:
    path: Path  # from the root of the repository
    places: frozenset[str]
    settings: GuestSettings
    tests: int  # as counted in the source, for when the file never gets to announce its plan
    builds: tuple[str, ...]  # make targets that only this file needs
    timing_tests: frozenset[str]  # the names of those that are tagged `timing`

    @property
    def is_unit(self) -> bool:
        return self.path.suffix == ".c"

    def runs_on(self, place: str) -> bool:
        return bool(self.places & {place, place.replace("latest", LATEST_FOLLOWS)})

    def program(self, place: str) -> Path:
        if not self.is_unit:
            return self.path
        # The sanitizers' runtime is installed for the host's architecture only.
        variant = "sanitized" if place == HOST else ""
        return build_directory(place) / variant / self.path.with_suffix("")


@dataclass
class Batch:
    """Files that run in turn: those that share a boot, or the host's unit or end-to-end tests."""
    place: str
    settings: GuestSettings
    files: list[TestFile] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Each file is in one batch of a place, so the first tells a boot of its own apart."""
        if self.place == HOST and self.files[0].is_unit:
            return f"{HOST}-unit"
        return f"{self.place}-{self.files[0].path.stem}" if self.settings else self.place

    @property
    def rough_seconds(self) -> float:
        each = 4 if self.place != HOST else 0.3 if self.files[0].is_unit else 1
        return each * sum(file.tests for file in self.files)


def arch_of(place: str) -> str:
    return HOST_ARCH if place == HOST else place.partition("-")[0]


def build_directory(place: str) -> Path:
    return Path("build") if arch_of(place) == HOST_ARCH else Path("build", arch_of(place))


def batches(arguments: list[str], in_full: bool) -> list[Batch]:
    """Arguments are places, files and directories. The longest batches come first."""
    places = [place for place in PLACES if place in arguments] or _usual_places()
    paths = [Path(name) for name in arguments if name not in PLACES]
    found: dict[tuple[str, GuestSettings, bool], Batch] = {}
    for file in (_read(path, in_full) for path in _expand(paths or [REPO / "tests"])):
        for place in filter(file.runs_on, places):
            settings = () if place == HOST else file.settings
            key = (place, settings, place == HOST and file.is_unit)
            found.setdefault(key, Batch(place, settings)).files.append(file)
    if not found:
        raise UsageError("no test runs there; see the runs-on line of each file, or try --all")
    return sorted(found.values(), key=lambda batch: -batch.rough_seconds)


def _usual_places() -> list[str]:
    # arm64 can be cross-built, amd64 cannot.
    return [place for place in PLACES
            if not place.endswith("latest") and arch_of(place) in (HOST_ARCH, "arm64")]


def _expand(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        if path.is_dir():
            files += sorted(path.rglob("*_test.c")) + sorted(path.rglob("*.bats"))
        elif path.is_file() and path.name.endswith(("_test.c", ".bats")):
            files.append(path)
        else:
            raise UsageError(f"{path} is not a test file; nor is it one of {' '.join(PLACES)}")
    return list(dict.fromkeys(file.resolve() for file in files))


def _read(path: Path, in_full: bool) -> TestFile:
    if not path.is_relative_to(REPO):
        raise UsageError(f"guests cannot see {path}; move it into {REPO}")
    text, path = path.read_text(errors="replace"), path.relative_to(REPO)
    places = _header(text, "runs-on").split() or ([HOST] if path.suffix == ".c" else [])
    further = _header(text, "also-on").split()
    if not (places or further) or not {*places, *further} <= set(PLACES):
        raise UsageError(f"{path} needs a line '# runs-on: PLACE...' with some of "
                         + " ".join(PLACES))
    try:
        settings = _settings(_header(text, "guest"))
    except (GuestError, ValueError) as error:
        raise UsageError(f"{path}: in the guest line: {error}") from error
    tests = len(re.findall(r"^\s*(?:@test |cmocka_unit_test)", text, re.M))
    return TestFile(path, frozenset(places + further if in_full else places), settings, tests,
                    tuple(_header(text, "builds").split()), timing_tests(text))


def timing_tests(text: str) -> frozenset[str]:
    return frozenset(re.findall(r'^# bats test_tags=timing\n@test "(.*?)" \{', text, re.M))


def _header(text: str, name: str) -> str:
    return " ".join(re.findall(rf"^(?:#|//) {name}:(.*)$", text, re.M))


def _settings(line: str) -> GuestSettings:
    settings = {}
    for word in shlex.split(line):
        name, equals, value = word.partition("=")
        if not equals or f"GUEST_{name}" not in Settings.variables():
            raise ValueError(f"'{word}' is no setting; see scripts/guest --help, and drop GUEST_")
        settings[f"GUEST_{name}"] = value
    Settings.from_environment(settings)
    return tuple(sorted(settings.items()))
