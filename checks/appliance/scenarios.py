"""What an admin expects of the appliance, in the order in which it is tried.

The NixOS VM test, the qemu guest and the plain daemon all run these. The VM test takes this file
as its script, so it may import only the standard library.
"""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable


class Appliance(ABC):
    """A host that can run the generations in host.nix."""

    # Where the host has the checks/appliance and images folders, and loopback.py's port.
    scripts = "/etc/scenarios/appliance"
    images = "/etc/scenarios/images"
    port = 8900
    has_whole_image = True
    repository = "/srv/tree.git"

    @abstractmethod
    def run(self, command: str) -> str:
        """Runs bash in an admin's home folder. Gives its output, and raises if it fails."""

    @abstractmethod
    def main_pid(self) -> int: ...

    @abstractmethod
    def switch(self, generation: str) -> None: ...

    @abstractmethod
    def reboot(self) -> None:
        """Comes back in the first generation."""

    def converge(self) -> None:
        self.run("vornikctl wait --timeout 10m")

    def say(self, text: str) -> str:
        return self.run(f"python3 {self.scripts}/loopback.py say {self.port} {shlex.quote(text)}").strip()

    def use_tool(self, order: str) -> str:
        return bytes.fromhex(self.say(order)).decode()


class SystemdAppliance(Appliance):
    """One that runs the module's units."""

    @abstractmethod
    def as_root(self, command: str) -> str: ...

    def run(self, command: str) -> str:
        return self.as_root(f"su --login admin --command {shlex.quote(command)}")

    def main_pid(self) -> int:
        return int(self.as_root("systemctl show --value --property MainPID vornik"))

    def default_image(self) -> str:
        return self.as_root("vornik-podman image inspect --format {{.Id}} localhost/vornik-agent").strip()


def expect(wanted: str, text: str) -> None:
    assert wanted in text, f"expected {wanted!r} in {text!r}"


def it_converges_and_doctor_passes(host: Appliance) -> None:
    host.converge()
    host.run("vornikctl doctor")


def a_message_is_answered_with_a_pdf(host: Appliance) -> None:
    expect("report.pdf", host.use_tool("render # Harvest\n\nTwelve beds."))
    expect("Twelve beds.", host.run("pdftotext report.pdf -"))


def the_image_has_its_tools_and_renders_the_sample(host: Appliance) -> None:
    tools = json.loads(host.run(f"cat {host.images}/tools.json"))
    commands = " ".join(command for tool in tools for command in tool["commands"])
    expect('"exit_code":0', host.use_tool(f"run hash {commands}"))
    host.run(f"vornikctl render {host.images}/sample.md --format html,pdf,docx --out .")
    text = host.run("pdftotext sample.pdf -")
    for words in ("Rooftop garden", "café", "🍅"):
        expect(words, text)
    expect("CJK", host.run("pdffonts sample.pdf"))


def a_command_is_killed_at_its_memory_limit(host: Appliance) -> None:
    pid = host.main_pid()
    expect("memory limit", host.use_tool("run head -c 300M /dev/zero | sort >/dev/null"))
    assert host.main_pid() == pid


def a_switch_and_a_rollback_keep_the_process(host: Appliance) -> None:
    pid = host.main_pid()
    for generation in ("second", "first"):
        host.switch(generation)
        host.converge()
        expect(generation, host.say("who are you?"))
        assert host.main_pid() == pid


def files_outlast_a_reboot(host: Appliance) -> None:
    expect('"exit_code":0', host.use_tool("run echo remember-me >note"))
    history = host.run("vornikctl config history --json")
    host.reboot()
    host.converge()
    expect("remember-me", host.use_tool("run cat note"))
    assert host.run("vornikctl config history --json") == history


def a_push_goes_live(host: Appliance) -> None:
    def push(model: str) -> None:
        tree = json.loads(host.run(f"cat {host.scripts}/tree.json").replace(":8900", f":{host.port}"))
        tree["settings"]["chat"]["model"] = model
        for part, path in (("settings", "vornik.yaml"), ("project", "projects/assistant.yaml")):
            host.run(f"echo {shlex.quote(json.dumps(tree[part]))} >clone/{path}")
        host.run(
            "cd clone && git add . && git -c user.name=admin -c user.email=admin@example.com"
            f" commit -qm {model} && git push -q {host.repository} HEAD:main"
        )

    def expect_live(model: str) -> None:
        host.run("vornikctl wait --timeout 10m --commit $(git -C clone rev-parse HEAD)")
        expect(model, host.say("who are you?"))

    host.run(f"git init -q --bare -b main {host.repository} && git init -q clone && mkdir clone/projects")
    push("pushed")
    host.switch("git")
    expect_live("pushed")
    pid = host.main_pid()
    push("amended")
    expect_live("amended")
    assert host.main_pid() == pid


def an_admin_reaches_the_socket_and_nothing_else(host: SystemdAppliance) -> None:
    paths = host.as_root("find /var/lib/vornik /var/cache/vornik /run/vornik -maxdepth 1 ! -type l").split()
    opened = host.run(f"for path in {shlex.join(paths)}; do [ ! -r $path -a ! -w $path ] || echo $path; done")
    assert opened.split() == ["/var/lib/vornik/vornik.sock"], opened
    expect("denied", host.as_root("! runuser -u nobody -- vornikctl status 2>&1"))


def the_periodic_doctor_passes(host: SystemdAppliance) -> None:
    host.as_root("systemctl is-active vornik-doctor.timer && systemctl start vornik-doctor")


def the_image_follows_the_generation(host: SystemdAppliance) -> None:
    first = host.default_image()
    # As if an older generation had loaded it.
    host.as_root(f"vornik-podman tag {first} localhost/vornik-nix:old")
    host.as_root(f"vornik-podman tag {first} localhost/mine:1")
    host.switch("second")
    second = host.default_image()
    assert second != first
    host.converge()
    expect(second, host.run("vornikctl status --json"))
    host.switch("first")
    host.converge()
    expect(first, host.run("vornikctl status --json"))
    names = host.as_root("vornik-podman images --format {{.Repository}}:{{.Tag}}")
    assert names.count("vornik-nix:") == 2 and "vornik-nix:old" not in names, names
    expect("mine:1", names)


def it_comes_back_from_a_crash(host: SystemdAppliance) -> None:
    pid = host.main_pid()
    host.as_root(f"kill -KILL {pid}")
    host.as_root(f"while [ -e /proc/{pid} ] || ! systemctl -q is-active vornik; do sleep 1; done")
    host.converge()
    expect('"exit_code":0', host.use_tool("run true"))


def the_image_changes_while_the_remote_is_down(host: SystemdAppliance) -> None:
    pid, first = host.main_pid(), host.default_image()
    host.as_root("systemctl stop scenario-git")
    host.switch("git-second")
    second = host.default_image()
    assert second != first
    host.run(f"timeout 10m bash -c 'until vornikctl status --json | grep -q {second}; do sleep 1; done'")
    assert host.main_pid() == pid


def run_scenarios(host: Appliance, announce: Callable[[str], object]) -> None:
    def attempt(scenario: Callable[..., None]) -> None:
        announce(getattr(scenario, "__name__", "").replace("_", " "))
        scenario(host)

    attempt(it_converges_and_doctor_passes)
    attempt(a_message_is_answered_with_a_pdf)
    if host.has_whole_image:
        attempt(the_image_has_its_tools_and_renders_the_sample)
    attempt(a_command_is_killed_at_its_memory_limit)
    attempt(a_switch_and_a_rollback_keep_the_process)
    attempt(files_outlast_a_reboot)
    if isinstance(host, SystemdAppliance):
        attempt(an_admin_reaches_the_socket_and_nothing_else)
        attempt(the_periodic_doctor_passes)
        attempt(the_image_follows_the_generation)
        attempt(it_comes_back_from_a_crash)
    attempt(a_push_goes_live)
    if isinstance(host, SystemdAppliance):
        attempt(the_image_changes_while_the_remote_is_down)
