# The agent image. Like the Containerfile, it takes its packages and its label from tools.json.
{
  lib,
  pkgs,
  buildEnv,
  callPackage,
  dockerTools,
  rustPlatform,
  # More programs for agents' shells.
  extraPackages ? [ ],
  # What `extractors.ocr.languages` may name.
  ocrLanguages ? [ "eng" ],
}:
let
  tools = lib.importJSON ./tools.json;
  # By default these bring every language and PyTorch, which is gigabytes.
  slimmed = pkgs // {
    tesseract = pkgs.tesseract.override { enableLanguages = ocrLanguages ++ [ "osd" ]; };
    piper-tts = pkgs.piper-tts.override {
      withAlignment = false;
      withHTTP = false;
      withTrain = false;
    };
  };
  packagesOf = lib.concatMap (
    tool: map (name: lib.getAttrFromPath (lib.splitString "." name) slimmed) tool.nixpkgs
  );
  byKind = lib.partition (tool: tool.fonts or false) tools;
  commands = lib.concatMap (tool: tool.commands) tools;

  guest = callPackage ./guest.nix { inherit rustPlatform; };
  programs = buildEnv {
    name = "vornik-agent-programs";
    paths = packagesOf byKind.wrong ++ [ guest ] ++ extraPackages;
    pathsToLink = [ "/bin" ];
    postBuild = ''
      for command in ${lib.escapeShellArgs commands}; do
        [ -x "$out/bin/$command" ] || { echo "no package in tools.json provides $command" >&2; exit 1; }
      done
    '';
  };
  fontFolders = map (package: "${package}/share/fonts") (packagesOf byKind.right);
in
dockerTools.buildLayeredImage {
  name = "localhost/vornik-agent";
  tag = "latest";
  contents = [
    programs
    dockerTools.caCertificates
    dockerTools.usrBinEnv
  ];
  # Real files, not links into the store: podman adds the container's user to a copy of them.
  extraCommands = ''
    mkdir -p etc tmp
    chmod 1777 tmp
    printf '%s\n' root:x:0:0::/tmp:/bin/sh agent:x:1000:1000::/tmp:/bin/bash >etc/passwd
    printf '%s\n' root:x:0: agent:x:1000: >etc/group
  '';
  config = {
    Cmd = [ "bash" ];
    User = "1000:1000";
    StopSignal = "SIGKILL";
    Env = [
      "PATH=/bin:/usr/bin"
      "LANG=C.UTF-8"
      "SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"
      "VORNIK_FONT_DIRS=${lib.concatStringsSep ":" fontFolders}"
      # For poppler, when a PDF does not embed its fonts.
      "FONTCONFIG_FILE=${pkgs.makeFontsConf { fontDirectories = fontFolders; }}"
    ];
    Labels."io.vornik.sandbox-tools" = lib.concatStringsSep "," commands;
  };
}
