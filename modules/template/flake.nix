{
  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.11";
    # Your clone of vornik, or its repository's URL.
    vornik.url = "git+file:///opt/vornik";
  };

  outputs =
    { nixpkgs, vornik, ... }:
    {
      # Named for the host. configuration.nix is the one that the NixOS installer wrote.
      nixosConfigurations.nixos = nixpkgs.lib.nixosSystem {
        modules = [
          ./configuration.nix
          ./vornik.nix
          vornik.nixosModules.default
        ];
      };
    };
}
