# The flake's checks.
{
  pkgs,
  module,
  rustToolchain,
  vornik,
  vornik-agent-image,
}:
let
  inherit (pkgs) lib;

  inSource =
    name: tools: script:
    pkgs.runCommand "vornik-${name}" { nativeBuildInputs = tools; } ''
      export HOME=$TMPDIR
      cp -r --no-preserve=mode ${../.} source
      cd source
      ${script}
      touch $out
    '';

  failures = import ./module.nix { inherit pkgs module; };
in
{
  inherit vornik;

  format = inSource "format" [ rustToolchain pkgs.nixfmt ] ''
    cargo fmt --check
    (cd images/guest && cargo fmt --check)
    find . -name '*.nix' -exec nixfmt --check {} +
  '';

  lints = inSource "lints" [ pkgs.deadnix pkgs.mypy pkgs.ruff pkgs.shellcheck pkgs.statix ] ''
    deadnix --fail
    statix check
    shellcheck modules/*.sh
    cd checks/appliance
    ruff check
    mypy --strict .
  '';

  schemas = inSource "schemas" [ vornik ] ''
    vornikctl config schema settings | diff schema/vornik.schema.json -
    for kind in project swarm workflow; do
      vornikctl config schema $kind | diff schema/$kind.schema.json -
    done
  '';

  # Decided while evaluating, so that --no-build covers it.
  module =
    assert lib.assertMsg (failures == [ ]) "checks/module.nix: ${lib.generators.toPretty { } failures}";
    pkgs.emptyFile;

  appliance = pkgs.testers.runNixOSTest (
    import ./appliance/vm-test.nix {
      inherit module;
      image = vornik-agent-image;
    }
  );
}
