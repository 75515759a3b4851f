# The scenarios on NixOS, with the Nix-built package and image.
{ module, image }:
{
  name = "vornik";

  nodes.machine =
    { pkgs, ... }:
    {
      imports = [
        module
        ./host.nix
      ];
      scenarios.secondImage = image.override { extraPackages = [ pkgs.hello ]; };
      specialisation = {
        second.configuration.scenarios.generation = "second";
        git.configuration.scenarios.generation = "git";
        git-second.configuration.scenarios.generation = "git-second";
      };
      environment.systemPackages = [
        pkgs.gitMinimal
        pkgs.poppler-utils
        pkgs.python3
      ];
      virtualisation = {
        cores = 2;
        diskSize = 20480;
        memorySize = 3072;
      };
    };

  testScript = ''
    ${builtins.readFile ./scenarios.py}

    class NixosMachine(SystemdAppliance):
        def as_root(self, command: str) -> str:
            return machine.succeed(command)

        def switch(self, generation: str) -> None:
            inner = "" if generation == "first" else f"/specialisation/{generation}"
            machine.succeed(f"/run/booted-system{inner}/bin/switch-to-configuration test")

        def reboot(self) -> None:
            machine.shutdown()
            machine.start()
            machine.wait_for_unit("multi-user.target")


    machine.wait_for_unit("multi-user.target")
    run_scenarios(NixosMachine(), machine.log)
  '';
}
