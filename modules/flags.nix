# Options that become the daemon's flags.
{ lib }:
rec {
  optional =
    type: description:
    lib.mkOption {
      type = lib.types.nullOr type;
      default = null;
      inherit description;
    };

  switch =
    description:
    lib.mkOption {
      type = lib.types.bool;
      default = false;
      inherit description;
    };

  whereSet = lib.filterAttrs (_: value: value != null);

  # Settings for `services.vornik`, from three sets whose names are flags. Secrets are passed as
  # credentials, so that their files can belong to root.
  pass =
    {
      values,
      secrets,
      switches,
    }:
    let
      credentials = whereSet secrets;
      paths = lib.mapAttrs (name: _: "/run/credentials/vornik.service/${name}") credentials;
    in
    {
      inherit credentials;
      extraArgs =
        lib.mapAttrsToList (flag: value: "--${flag}=${value}") (whereSet values // paths)
        ++ map (flag: "--${flag}") (lib.attrNames (lib.filterAttrs (_: isOn: isOn) switches));
    };
}
