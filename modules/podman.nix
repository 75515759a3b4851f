# Rootless podman for the service's user, and the agent image in that user's store.
#
# There is no login session and no user manager. podman and every container live in the service's
# own delegated cgroup, so they share its confinement and end with it.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (lib) mkOption types;
  cfg = config.services.vornik;
  schemas = import ./schema.nix { inherit lib; };

  home = "/var/cache/vornik";
  runtime = "/run/vornik";
  repository = "localhost/vornik-nix";

  environment = {
    HOME = home;
    XDG_RUNTIME_DIR = runtime;
    # runc makes a container's cgroup beside its own, which is inside the service's. crun does not.
    CONTAINERS_CONF = pkgs.writeText "vornik-containers.conf" ''
      [engine]
      cgroup_manager = "cgroupfs"
      events_logger = "none"
      runtime = "runc"

      [engine.runtimes]
      runc = ["${lib.getExe' pkgs.runc "runc"}"]
    '';
    CONTAINERS_STORAGE_CONF = pkgs.writeText "vornik-storage.conf" ''
      [storage]
      driver = "overlay"
    '';
  };

  # The store's own newuidmap has no privileges.
  path = [
    (dirOf config.security.wrapperDir)
    cfg.podman.package
  ];

  asService = pkgs.writeShellScriptBin "vornik-podman" ''
    cd /
    exec ${lib.getExe' pkgs.util-linux "setpriv"} --reuid vornik --regid vornik --init-groups \
      ${lib.getExe' pkgs.coreutils "env"} -i PATH=${lib.makeBinPath path} \
      ${toString (lib.mapAttrsToList (name: value: "${name}=${value}") environment)} podman "$@"
  '';
in
{
  options.services.vornik = {
    image = mkOption {
      type = types.package;
      description = "The agent image, as an archive that `podman load` reads.";
    };
    podman.package = lib.mkPackageOption pkgs "podman" { };
    podman.pin = mkOption {
      type = types.str;
      readOnly = true;
      default = "${repository}:${
        builtins.unsafeDiscardStringContext (lib.substring 0 32 (baseNameOf "${cfg.image}"))
      }";
      defaultText = lib.literalMD "`${repository}:` and the hash of `image`'s store path";
      description = "The name under which `image` is loaded.";
    };
  };

  config = lib.mkIf cfg.enable {
    # For /etc/containers/policy.json, without which podman loads nothing.
    virtualisation.containers.enable = true;

    users.users.vornik = {
      inherit home;
      autoSubUidGidRange = true;
    };

    environment.systemPackages = [ asService ];

    # The unit names no image, so that a new one needs no restart.
    environment.etc."vornik/load-image".source = pkgs.writeShellScript "vornik-load-image" ''
      archive=${cfg.image}
      pin=${cfg.podman.pin}
      default_pin=${
        schemas.vornik.defaultOf [
          "runtime"
          "image"
        ]
      }
      ${builtins.readFile ./load-image.sh}
    '';

    systemd.services.vornik = {
      inherit environment path;
      reloadTriggers = [ cfg.image ];
      serviceConfig = {
        CacheDirectory = "vornik";
        CacheDirectoryMode = "0700";
        # Emptied at each stop, which podman takes for a reboot.
        RuntimeDirectory = "vornik";
        RuntimeDirectoryMode = "0700";
        Delegate = true;
        DelegateSubgroup = "daemon";
        # A container that passes its memory limit must not take the service with it.
        OOMPolicy = "continue";
      };
    };
  };
}
