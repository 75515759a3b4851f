# Mistakes that the loader cannot see, because they are in how the tree meets the system.
{ config, lib, ... }:
let
  cfg = config.services.vornik;
  schemas = import ./schema.nix { inherit lib; };

  inNix = lib.filterAttrs (_: value: !lib.isStringLike value);
  secrets =
    lib.optionals (!lib.isStringLike cfg.settings) (schemas.vornik.secretsIn "settings" cfg.settings)
    ++ lib.concatLists (
      lib.mapAttrsToList (id: schemas.project.secretsIn "projects.${id}") (inNix cfg.projects)
    );
  secretsBy = form: lib.filter (secret: secret.form == form) secrets;

  secretFiles =
    secretsBy "file"
    ++ lib.mapAttrsToList (name: value: {
      option = "credentials.${name}";
      inherit value;
    }) cfg.credentials
    ++ lib.optional (cfg.environmentFile != null) {
      option = "environmentFile";
      value = cfg.environmentFile;
    };

  outsideStore = secret: {
    assertion = !lib.isPath secret.value && !lib.hasPrefix builtins.storeDir (toString secret.value);
    message = ''
      services.vornik.${secret.option} is a Nix path or a file in the store, which every user can read.
      Name a file outside the store, in quotes, such as "/run/secrets/token".
    '';
  };

  provided = secret: {
    assertion = cfg.environmentFile != null || cfg.credentials ? ${secret.value};
    # Without the value, which may be the secret itself, written where its name belongs.
    message = ''
      services.vornik.${secret.option} names a secret that nothing provides.
      Add that name to services.vornik.credentials, or set services.vornik.environmentFile.
    '';
  };

  ordered =
    name: workflow:
    let
      steps = lib.attrValues ((schemas.workflow.written workflow).steps or { });
      leadsOn =
        step:
        lib.any (key: step.${key} or [ ] != [ ]) [
          "on_success"
          "on_fail"
          "gates"
          "branches"
        ];
    in
    {
      assertion = lib.length steps < 2 || workflow.entrypoint != null && lib.any leadsOn steps;
      message = ''
        services.vornik.workflows.${name} relies on the order of its steps, which Nix does not keep.
        Set entrypoint, and on_success in each step that leads to another.
      '';
    };

  declaresTree =
    lib.isStringLike cfg.settings
    || schemas.vornik.written cfg.settings != { }
    || cfg.projects // cfg.swarms // cfg.workflows != { };
  oneSource = {
    assertion =
      lib.count lib.id [
        declaresTree
        (cfg.configDir != null)
        (cfg.git != null)
      ] <= 1;
    message = ''
      services.vornik has more than one source for its tree.
      Keep one of: configDir; git; or settings, projects, swarms and workflows.
    '';
  };

  address = cfg.settings.server.address or null;
  reachable = {
    assertion = cfg.openFirewall -> address != null && lib.match "(127[.]|[[]::1]).*" address == null;
    message = ''
      services.vornik.openFirewall needs an address that other hosts can reach.
      Set settings.server.address in Nix, such as "0.0.0.0:8080", or open the port in networking.firewall.
    '';
  };

  urlMatches = pattern: cfg.git != null && lib.match pattern (lib.toLower cfg.git.url) != null;
  noPassword = {
    assertion = !urlMatches "[a-z+]+://[^/]*:[^/]*@.*";
    message = ''
      services.vornik.git.url holds a password, which would be written to the store.
      Use services.vornik.git.tokenFile.
    '';
  };
  # Beside a token file, it is the name of the token's user.
  noToken = {
    assertion = urlMatches "https?://[^/:]*@.*" -> cfg.git.tokenFile != null;
    message = ''
      services.vornik.git.url seems to hold a token before its "@", which would be written to the store.
      Remove it, and use services.vornik.git.tokenFile.
    '';
  };
in
{
  assertions = lib.optionals cfg.enable (
    [
      oneSource
      reachable
      noPassword
      noToken
    ]
    ++ map outsideStore secretFiles
    ++ map provided (secretsBy "env")
    ++ lib.mapAttrsToList ordered (inNix cfg.workflows)
  );
}
