{
  description = "A self-hosted AI-agent appliance, kept equal to a tree of YAML files";

  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.11";
    rust-overlay = {
      url = "github:oxalica/rust-overlay";
      inputs.nixpkgs.follows = "nixpkgs";
    };
  };

  outputs =
    {
      self,
      nixpkgs,
      rust-overlay,
    }:
    let
      inherit (nixpkgs) lib;
      forEachSystem =
        outputsFor:
        lib.genAttrs [ "x86_64-linux" "aarch64-linux" ] (
          system: outputsFor nixpkgs.legacyPackages.${system} self.packages.${system}
        );

      rustVersion = (lib.importTOML ./Cargo.toml).package.rust-version;
      nodeVersion = lib.removePrefix ">=" (lib.importJSON ./checks/web/package.json).engines.node;

      # The latest patch release of `rustVersion`, with only rustc, cargo and the standard library.
      getRustToolchain =
        pkgs:
        let
          releases = (rust-overlay.lib.mkRustBin { } pkgs).stable;
          versions = lib.filter (lib.hasPrefix "${rustVersion}.") (lib.attrNames releases);
        in
        assert lib.assertMsg (
          versions != [ ]
        ) "rust-overlay has no Rust ${rustVersion}; run `nix flake update rust-overlay`";
        releases.${lib.last (lib.naturalSort versions)}.minimal;
      getDevelopmentToolchain =
        pkgs:
        (getRustToolchain pkgs).override {
          extensions = [
            "clippy"
            "rustfmt"
          ];
        };

      packagesFrom =
        pkgs:
        let
          toolchain = getRustToolchain pkgs;
          rustPlatform = pkgs.makeRustPlatform {
            cargo = toolchain;
            rustc = toolchain;
          };
        in
        {
          vornik = pkgs.callPackage ./package.nix { inherit rustPlatform; };
          vornik-agent-image = pkgs.callPackage ./images/image.nix { inherit rustPlatform; };
        };
    in
    {
      packages = forEachSystem (pkgs: own: packagesFrom pkgs // { default = own.vornik; });

      overlays.default = final: _: packagesFrom final;

      apps = forEachSystem (
        _: own:
        let
          app = program: description: {
            type = "app";
            program = lib.getExe' own.vornik program;
            meta = { inherit description; };
          };
        in
        rec {
          default = vornikctl;
          vornik = app "vornik" "The daemon";
          vornikctl = app "vornikctl" "Check, steer and talk to a vornik daemon";
        }
      );

      # Uses this flake's packages, so the system needs no overlay.
      nixosModules.default =
        { pkgs, ... }:
        let
          own = self.packages.${pkgs.stdenv.hostPlatform.system};
        in
        {
          imports = [ ./modules ];
          services.vornik.package = lib.mkDefault own.vornik;
          services.vornik.image = lib.mkDefault own.vornik-agent-image;
        };

      templates.default = {
        path = ./modules/template;
        description = "A NixOS host with one vornik agent on Telegram";
      };

      devShells = forEachSystem (
        pkgs: own: {
          default = pkgs.mkShell {
            inputsFrom = [ own.vornik ];
            packages = with pkgs; [
              (getDevelopmentToolchain pkgs)
              pkgs."nodejs_${nodeVersion}"
              deadnix
              jq
              mypy
              nixfmt
              poppler-utils
              python3
              ruff
              shellcheck
              statix
            ];
          };
        }
      );

      formatter = forEachSystem (pkgs: _: pkgs.nixfmt-tree);

      checks = forEachSystem (
        pkgs: own:
        import ./checks {
          inherit pkgs;
          inherit (own) vornik vornik-agent-image;
          rustToolchain = getDevelopmentToolchain pkgs;
          module = self.nixosModules.default;
        }
      );
    };
}
