"""Runs the scenarios against the daemon alone, with no Nix and no systemd.

plain.py FOLDER_WITH_THE_BINARIES
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import loopback
from scenarios import Appliance, run_scenarios


class PlainDaemon(Appliance):
    def __init__(self, binaries: Path, home: Path, port: int) -> None:
        here = Path(__file__).resolve().parent
        self.scripts, self.images = str(here), str(here.parents[1] / "images")
        self.home, self.port, self.repository = home, port, str(home / "tree.git")
        self.notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notifications.bind(str(home / "notify"))
        self.notifications.settimeout(loopback.PATIENCE)
        self.environment = os.environ | {
            "BOT_TOKEN": loopback.TOKEN,
            "PATH": f"{binaries}:{os.environ['PATH']}",
            "VORNIK_STATE": str(home / "state"),
        }
        self.link_tree("first")
        self.start("--config=tree")

    def link_tree(self, generation: str) -> None:
        tree = json.loads(Path(self.scripts, "tree.json").read_text().replace(":8900", f":{self.port}"))
        tree["settings"]["chat"]["model"] = generation
        # Not every host lets a test make a network.
        del tree["project"]["runtime"]["network"]
        folder = self.home / generation
        (folder / "projects").mkdir(parents=True, exist_ok=True)
        (folder / "vornik.yaml").write_text(json.dumps(tree["settings"]))
        (folder / "projects/assistant.yaml").write_text(json.dumps(tree["project"]))
        self.run(f"ln -sfT {generation} tree")

    def start(self, *flags: str) -> None:
        environment = self.environment | {"NOTIFY_SOCKET": self.notifications.getsockname()}
        self.daemon = subprocess.Popen(["vornik", "--log-level=warn", *flags], cwd=self.home, env=environment)
        while b"READY=1" not in self.notifications.recv(4096):
            pass

    def stop(self) -> None:
        self.daemon.terminate()
        assert self.daemon.wait() == 0

    def run(self, command: str) -> str:
        done = subprocess.run(
            ["bash", "-c", command], cwd=self.home, env=self.environment, stdout=subprocess.PIPE, text=True, check=False
        )
        assert done.returncode == 0, f"`{command}` failed:\n{done.stdout}"
        return done.stdout

    def main_pid(self) -> int:
        assert self.daemon.poll() is None
        return self.daemon.pid

    def switch(self, generation: str) -> None:
        if generation == "git":
            self.stop()
            self.start(f"--git=file://{self.repository}", "--git-interval=1s")
        else:
            self.link_tree(generation)
            self.run("vornikctl config reload")

    def reboot(self) -> None:
        self.stop()
        self.start("--config=tree")


def main() -> None:
    with loopback.listen(0) as server, tempfile.TemporaryDirectory() as home:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = PlainDaemon(Path(sys.argv[1]).resolve(), Path(home), server.server_port)
        try:
            run_scenarios(host, lambda name: print(name, flush=True))
        finally:
            host.stop()


if __name__ == "__main__":
    main()
