"""Runs the scenarios in the Debian guest that checks/systemd has prepared.

qemu.py FOLDER_WITH_THE_DISKS
"""

import base64
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from scenarios import SystemdAppliance, run_scenarios

PATIENCE = 1800


class Guest(SystemdAppliance):
    """Talks to guest-shell."""

    has_whole_image = False

    def __init__(self, console: socket.socket) -> None:
        console.settimeout(PATIENCE)
        self.console = console.makefile("rwb")

    def wait_for_boot(self) -> None:
        assert self.console.readline() == b"booted\n"

    def as_root(self, command: str) -> str:
        self.console.write(base64.b64encode(command.encode()) + b"\n")
        self.console.flush()
        status, output, errors = (base64.b64decode(part).decode() for part in self.console.readline().split(b" "))
        assert status == "0", f"`{command}` failed:\n{output}{errors}"
        return output

    def switch(self, generation: str) -> None:
        """Reloads or restarts by the rule of NixOS's switch-to-configuration."""

        def unit() -> list[str]:
            return self.as_root("cat /etc/systemd/system/vornik.service").splitlines()

        before = unit()
        self.as_root(f"cp -a --remove-destination /nix/generations/{generation}/. / && systemctl daemon-reload")
        changed = set(before) ^ set(unit())
        if any(not line.startswith(("X-Reload-Triggers=", "ExecReload=")) for line in changed):
            self.as_root("systemctl restart vornik")
        elif changed:
            self.as_root("systemctl reload vornik")

    def reboot(self) -> None:
        self.as_root("systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
        self.wait_for_boot()
        self.as_root("systemctl start vornik")


def boot(folder: Path, console: str) -> subprocess.Popen[bytes]:
    options = {
        "accel": "tcg",
        "cpu": "max",
        "m": "3G",
        "nic": "none",
        "display": "none",
        "serial": "file:console.log",
        "kernel": "root/vmlinuz",
        "initrd": "root/initrd.img",
        "append": "root=/dev/vda rw console=ttyS0 quiet mitigations=off no_timer_check",
        "chardev": f"socket,id=shell,path={console}",
    }
    command = ["qemu-system-x86_64", "-snapshot"]
    command += [word for name, value in options.items() for word in (f"-{name}", value)]
    command += ["-device", "virtio-serial", "-device", "virtserialport,chardev=shell,name=shell"]
    for disk in ("root.ext4", "nix.ext4"):
        command += ["-drive", f"file={disk},format=raw,if=virtio"]
    return subprocess.Popen(command, cwd=folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{scratch}/console")
        listener.listen()
        listener.settimeout(60)
        qemu = boot(Path(sys.argv[1]), listener.getsockname())
        try:
            guest = Guest(listener.accept()[0])
            guest.wait_for_boot()
            try:
                guest.as_root("bash /nix/guest-setup")
                run_scenarios(guest, lambda name: print(name, flush=True))
            except AssertionError:
                print(guest.as_root("journalctl --no-pager --lines 60 --unit vornik"), file=sys.stderr)
                raise
        finally:
            qemu.terminate()
            qemu.wait()


if __name__ == "__main__":
    main()
