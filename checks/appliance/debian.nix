# What the module generates for each of host.nix's generations, as files to lay over a Debian root.
# The module's own derivations are built with this host's tools. Debian's /usr stands in for each
# package from nixpkgs, so nothing is fetched or compiled.
{
  nixpkgs,
  binaries,
  firstImage,
  secondImage,
}:
let
  real = import nixpkgs {
    config = { };
    overlays = [ ];
  };
  inherit (real) lib;

  runCommand =
    name: attributes: script:
    derivation {
      inherit name script;
      system = builtins.currentSystem;
      builder = "/bin/bash";
      args = [
        "-euc"
        "source $scriptPath"
      ];
      passAsFile = [ "script" ];
      PATH = "${lib.makeBinPath attributes.nativeBuildInputs or [ ]}:/usr/bin:/bin";
    };
  writeAt =
    mode: path: name: text:
    runCommand name { }
      "printf %s ${lib.escapeShellArg text} | install -Dm${mode} /dev/stdin $out${path}";

  asPackage = outPath: {
    type = "derivation";
    name = baseNameOf outPath;
    inherit outPath;
  };
  pkgs =
    real
    // lib.genAttrs [
      "coreutils"
      "findutils"
      "gitMinimal"
      "gnugrep"
      "gnused"
      "jq"
      "openssh"
      "podman"
      "python3"
      "runc"
      "util-linux"
    ] (_: asPackage "/usr")
    // {
      inherit runCommand;
      writeText = writeAt "444" "";
      writeShellScript = name: text: writeAt "555" "" name "#!/bin/bash\n${text}";
      writeShellScriptBin = name: text: writeAt "555" "/bin/${name}" name "#!/bin/bash\n${text}";
    };
  stored = path: asPackage "${/. + path}";

  configOf =
    changes:
    (import (nixpkgs + "/nixos/lib/eval-config.nix") {
      modules = [
        ../../modules
        ./host.nix
        changes
        {
          _module.args.pkgs = lib.mkForce pkgs;
          services.vornik.package = stored binaries;
          services.vornik.image = lib.mkDefault (stored firstImage);
          scenarios.secondImage = stored secondImage;
          system.stateVersion = lib.trivial.release;
        }
      ];
    }).config;

  # Every unit also names NixOS's locales, time zones and systemd, which the guest does without.
  withoutNixpkgs =
    text:
    builtins.appendContext (builtins.unsafeDiscardStringContext text) (
      lib.filterAttrs (path: _: lib.hasInfix "vornik" path || !lib.hasSuffix ".drv" path) (
        builtins.getContext text
      )
    );

  filesOf =
    generation:
    let
      config = configOf { scenarios = { inherit generation; }; };
      ours = lib.filterAttrs (name: _: lib.match "(vornik|scenario).*" name != null);
      link = target: path: "mkdir -p $out/${dirOf path}; ln -s ${target} $out/${path}\n";
      # A copy, since Debian's systemd reads its units before /nix is mounted.
      unit =
        name: unit:
        "install -Dm444 ${pkgs.writeText name (withoutNixpkgs unit.text)} $out/etc/systemd/system/${name}\n"
        + lib.concatMapStrings (
          by: link "../${name}" "etc/systemd/system/${by}.wants/${name}"
        ) unit.wantedBy;
      wrappers = lib.filter (
        package: lib.hasPrefix "vornik" package.name or ""
      ) config.environment.systemPackages;
    in
    runCommand "vornik-${generation}" { } (
      lib.concatStrings (
        lib.mapAttrsToList unit (ours config.systemd.units)
        ++ lib.mapAttrsToList (name: file: link file.source "etc/${name}") (ours config.environment.etc)
        ++ map (wrapper: link "${wrapper}/bin/${wrapper.name}" "usr/local/bin/${wrapper.name}") wrappers
      )
    );
in
{
  generations = runCommand "vornik-generations" { } (
    "mkdir $out\n"
    + lib.concatMapStrings (name: "ln -s ${filesOf name} $out/${name}\n") [
      "first"
      "second"
      "git"
      "git-second"
    ]
  );
  # Well typed, so only the loader can refuse it.
  refusedTree =
    (configOf { services.vornik.projects.assistant.swarmId = "missing"; }).services.vornik.tree;
}
