# The daemon's user and unit, and the ways in which admins and the network reach it.
{
  config,
  lib,
  pkgs,
  utils,
  ...
}:
let
  inherit (lib) mkOption types;
  cfg = config.services.vornik;

  state = "/var/lib/vornik";
  treeLink = "/run/vornik/tree";
  vornikctl = lib.getExe' cfg.package "vornikctl";

  # In /etc, so that the unit names no tree, and a new one needs no restart.
  prepare = "/etc/vornik/prepare";

  # The command fails the switch when the tree is refused. The signal does not, and a switch is
  # not to blame for a git remote or its commits.
  reload =
    if cfg.git == null then
      "${vornikctl} config reload"
    else
      pkgs.writeShellScript "vornik-hang-up" ''kill -HUP "$MAINPID"'';

  # Unlike a variable in the login environment, this also works under sudo and in open shells.
  vornikctlForAdmins = pkgs.writeShellScriptBin "vornikctl" ''
    export VORNIK_STATE=''${VORNIK_STATE:-${state}}
    exec ${vornikctl} "$@"
  '';
in
{
  options.services.vornik = {
    enable = lib.mkEnableOption "vornik, a self-hosted AI-agent appliance";
    package = mkOption {
      type = types.package;
      description = "The package with `vornik` and `vornikctl`.";
    };
    admins = mkOption {
      type = types.listOf types.str;
      default = [ ];
      example = [ "admin" ];
      description = "Users to add to the group `vornik`, whose members can run `vornikctl`.";
    };
    credentials = mkOption {
      type = types.attrsOf types.path;
      default = { };
      example.ASSISTANT_BOT_TOKEN = "/run/secrets/bot-token";
      description = ''
        Files that hold secrets, by the name that a `…_env` key gives. They may belong to root,
        and are read when the service starts.
      '';
    };
    environmentFile = mkOption {
      type = types.nullOr types.path;
      default = null;
      example = "/run/secrets/vornik.env";
      description = "A file of `NAME=value` lines for `…_env` keys, read when the service starts.";
    };
    extraArgs = mkOption {
      type = types.listOf types.str;
      default = [ ];
      example = [ "--log-level=debug" ];
      description = "More flags for the daemon. A change restarts it.";
    };
    openFirewall = mkOption {
      type = types.bool;
      default = false;
      description = "Opens the port of `settings.server.address`.";
    };
    doctor.startAt = mkOption {
      type = types.nullOr types.str;
      default = null;
      example = "daily";
      description = ''
        When to run `vornikctl doctor`, as in {manpage}`systemd.time(7)`. A failed check fails
        `vornik-doctor.service`.
      '';
    };
  };

  config = lib.mkIf cfg.enable {
    users.users.vornik = {
      isSystemUser = true;
      group = "vornik";
    };
    users.groups.vornik.members = cfg.admins;

    environment = {
      systemPackages = [
        (lib.hiPrio vornikctlForAdmins)
        cfg.package
      ];
      # The daemon follows a link of its own, since the one in /etc moves before the image is loaded.
      etc."vornik/prepare".source = pkgs.writeShellScript "vornik-prepare" ''
        set -e
        /etc/vornik/load-image
        ${lib.optionalString (cfg.tree != null) "ln -sfT ${lib.escapeShellArg cfg.tree} ${treeLink}"}
      '';
      etc."vornik/tree" = lib.mkIf (cfg.tree != null) { source = cfg.tree; };
    };

    networking.firewall.allowedTCPPorts =
      let
        address = cfg.settings.server.address or null;
      in
      lib.optional (cfg.openFirewall && address != null) (
        lib.toInt (lib.last (lib.splitString ":" address))
      );

    systemd.services.vornik = {
      description = "vornik agent appliance";
      documentation = [ "man:vornik(1)" ];
      wantedBy = [ "multi-user.target" ];
      wants = [ "network-online.target" ];
      after = [ "network-online.target" ];
      path = [
        pkgs.gitMinimal
        pkgs.openssh
      ];
      environment.VORNIK_STATE = state;
      reloadTriggers = lib.optional (cfg.tree != null) cfg.tree;

      serviceConfig = import ./hardening.nix // {
        Type = "notify";
        SyslogIdentifier = "vornik";
        User = "vornik";
        Group = "vornik";
        ExecStartPre = prepare;
        ExecStart = utils.escapeSystemdExecArgs (
          [ (lib.getExe' cfg.package "vornik") ]
          ++ lib.optional (cfg.tree != null) "--config=${treeLink}"
          ++ cfg.extraArgs
        );
        ExecReload = [
          prepare
          reload
        ];
        LoadCredential = lib.mapAttrsToList (name: file: "${name}:${toString file}") cfg.credentials;
        EnvironmentFile = lib.mkIf (cfg.environmentFile != null) (toString cfg.environmentFile);

        # The group can reach the control socket, and read nothing.
        StateDirectory = "vornik";
        StateDirectoryMode = "0710";
        UMask = "0077";

        Restart = "on-failure";
        RestartSec = 2;
        # Also bounds a reload. Loading the image can take minutes on a slow disk.
        TimeoutStartSec = "15min";
        WatchdogSec = 60;
        # The daemon removes its own containers first.
        KillMode = "mixed";
      };
    };

    systemd.services.vornik-doctor = lib.mkIf (cfg.doctor.startAt != null) {
      description = "vornik health check";
      inherit (cfg.doctor) startAt;
      after = [ "vornik.service" ];
      environment.VORNIK_STATE = state;
      serviceConfig = {
        Type = "oneshot";
        ExecStart = "${vornikctl} doctor";
        DynamicUser = true;
        SupplementaryGroups = "vornik";
        PrivateNetwork = true;
      };
    };
  };
}
