# `services.vornik`: the appliance as a NixOS service.
{
  imports = [
    ./assertions.nix
    ./git.nix
    ./podman.nix
    ./service.nix
    ./speech.nix
    ./storage.nix
    ./tree.nix
  ];
}
