"""How a guest is equipped. Each field can be set as GUEST_<FIELD>."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from . import GuestError

_COUNT = r"[1-9][0-9]{0,5}"
_SIZE = _COUNT + "[MG]"


def _setting(default: str, meaning: str, form: str = ".*") -> str:
    return field(default=default, metadata={"meaning": meaning, "form": form})


@dataclass(frozen=True)
class Settings:
    timeout: str = _setting("300", "whole seconds until the guest is stopped", _COUNT)
    smp: str = _setting("2", "number of CPUs", _COUNT)
    cpu: str = _setting("", "QEMU's CPU model")
    memory: str = _setting("2G", "memory, such as 512M or 4G", _SIZE)
    disk: str = _setting("", "size of an empty ext4 virtio disk on /mnt, such as 64M", _SIZE)
    btf: str = _setting("on", "on, or off to hide /sys/kernel/btf", "on|off")
    # QEMU translates code again for each new address, which slows process start severalfold.
    aslr: str = _setting("off", "off, or on to randomise user addresses", "on|off")
    append: str = _setting("", "more kernel options")
    qemu: str = _setting("", "more QEMU options")
    share: str = _setting("", "more host directories to show read-only, separated by colons")
    console: str = _setting("", "file that keeps the kernel's console")

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        given = {}
        for setting in fields(cls):
            variable = _variable(setting.name)
            if value := environment.get(variable):
                if not re.fullmatch(setting.metadata["form"], value):
                    meaning = setting.metadata["meaning"]
                    raise GuestError(f"bad {variable} '{value}'; it is: {meaning}")
                given[setting.name] = value
        return cls(**given)

    @classmethod
    def variables(cls) -> list[str]:
        return [_variable(setting.name) for setting in fields(cls)]

    @classmethod
    def describe(cls) -> str:
        return "\n".join(f"  {_variable(setting.name):15}{setting.metadata['meaning']}"
                         + (f" ({setting.default})" if setting.default else "")
                         for setting in fields(cls))


def _variable(name: str) -> str:
    return f"GUEST_{name.upper()}"
