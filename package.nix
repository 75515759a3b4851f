# Both programs, with their completions, man pages and schemas.
{
  lib,
  stdenv,
  rustPlatform,
  installShellFiles,
  cacert,
  gitMinimal,
}:
let
  manifest = (lib.importTOML ./Cargo.toml).package;
in
rustPlatform.buildRustPackage {
  pname = manifest.name;
  inherit (manifest) version;

  src = lib.fileset.toSource {
    root = ./.;
    fileset = lib.fileset.unions [
      ./Cargo.lock
      ./Cargo.toml
      # Cargo refuses a manifest whose benchmark is missing.
      ./benches
      ./schema
      ./src
    ];
  };
  cargoLock.lockFile = ./Cargo.lock;

  nativeBuildInputs = [ installShellFiles ];

  # The integration tests need podman. The VM tests stand in for them.
  cargoTestFlags = [ "--lib" ];
  nativeCheckInputs = [
    cacert
    gitMinimal
  ];

  postInstall = ''
    install -Dm444 -t $out/share/vornik/schema schema/*.json
  ''
  + lib.optionalString (stdenv.buildPlatform.canExecute stdenv.hostPlatform) ''
    $out/bin/vornikctl man-pages man
    installManPage man/*
    installShellCompletion --cmd vornikctl \
      --bash <($out/bin/vornikctl completions bash) \
      --fish <($out/bin/vornikctl completions fish) \
      --zsh <($out/bin/vornikctl completions zsh)
  '';

  meta = {
    inherit (manifest) description;
    license = lib.getLicenseFromSpdxId manifest.license;
    mainProgram = "vornik";
    platforms = lib.platforms.linux;
  };
}
