# The program that runs inside each container. Its libraries are in the Nix image, so guest/.cargo,
# which links it statically for the portable one, is left out.
{ lib, rustPlatform }:
let
  manifest = (lib.importTOML ./guest/Cargo.toml).package;
in
rustPlatform.buildRustPackage {
  pname = manifest.name;
  inherit (manifest) version;

  src = lib.fileset.toSource {
    root = ../.;
    fileset = lib.fileset.unions [
      ../src/sandbox/wire.rs
      ./guest/Cargo.lock
      ./guest/Cargo.toml
      ./guest/src
    ];
  };
  cargoRoot = "images/guest";
  buildAndTestSubdir = "images/guest";
  cargoLock.lockFile = ./guest/Cargo.lock;

  # The VM tests try it in the finished image, with the image's fonts and tools.
  doCheck = false;

  meta = {
    inherit (manifest) description;
    mainProgram = manifest.name;
  };
}
