# Evaluates the module with good and bad configurations. Gives the tests that failed.
{ pkgs, module }:
let
  inherit (pkgs) lib;

  system =
    modules:
    pkgs.nixos (
      modules
      ++ [
        module
        {
          services.vornik.enable = true;
          boot.isContainer = true;
          system.stateVersion = lib.trivial.release;
        }
      ]
    );
  configWith = vornik: (system [ { services = { inherit vornik; }; } ]).config;
  unitWith = vornik: (configWith vornik).systemd.units."vornik.service".text;

  plainUnit = unitWith { };

  # Much quicker than a whole system, and enough for the module's own types and assertions.
  aloneWith =
    vornik:
    (lib.evalModules {
      specialArgs = { inherit pkgs; };
      modules = [
        module
        {
          options =
            lib.genAttrs [ "environment" "networking" "systemd" "users" "virtualisation" ] (
              _: lib.mkOption { type = lib.types.attrs; }
            )
            // {
              services.postgresql = lib.mkOption { type = lib.types.attrs; };
              assertions = lib.mkOption { type = lib.types.listOf lib.types.attrs; };
            };
          config.services.vornik = vornik // {
            enable = true;
          };
        }
      ];
    }).config;

  complaints =
    config: map (each: each.message) (lib.filter (each: !each.assertion) config.assertions);
  accepts = vornik: {
    expr = complaints (aloneWith vornik);
    expected = [ ];
  };
  refuses = words: vornik: {
    expr = map (lib.hasInfix words) (complaints (aloneWith vornik));
    expected = [ true ];
  };
  refusesSpeech =
    source: refuses "speech cannot add" (source // { speech.whisperModel = pkgs.emptyFile; });
  holds = expr: {
    inherit expr;
    expected = true;
  };
  evaluates = vornik: (builtins.tryEval (aloneWith vornik).services.vornik.tree.drvPath).success;

  # NixOS reloads a unit, and does not restart it, when only this line differs.
  reloadsFor = vornik: {
    expr = map (line: lib.head (lib.splitString "=" line)) (
      lib.subtractLists (lib.splitString "\n" plainUnit) (lib.splitString "\n" (unitWith vornik))
    );
    expected = [ "X-Reload-Triggers" ];
  };

  url = "https://example.com/tree.git";
  bucket = {
    url = "s3://agents";
    credentialsFile = "/run/secrets/bucket";
  };
  twoSteps = {
    steps.write.prompt = "Write.";
    steps.check.prompt = "Check.";
  };
in
lib.runTests (
  lib.mapAttrs' (name: lib.nameValuePair "test ${name}") {
    "the template makes a whole system" = holds (
      lib.isString (system [ ../modules/template/vornik.nix ]).toplevel.drvPath
    );
    "every option is documented" = holds (
      lib.isString
        (pkgs.nixosOptionsDoc { options = (system [ ]).options.services.vornik; }).optionsJSON.drvPath
    );

    "the service is delegated every cgroup controller" = holds (
      lib.elem "Delegate=true" (lib.splitString "\n" plainUnit)
    );

    "a changed setting reloads" = reloadsFor { settings.tasks.max_concurrent = 3; };
    "a new project reloads" = reloadsFor { projects.extra = { }; };
    "a changed image reloads" = reloadsFor { image = pkgs.emptyFile; };
    "a ready folder reloads" = reloadsFor { configDir = ../src/ctl/offline/starter; };
    "a folder outside the store is followed live" = {
      expr = (aloneWith { configDir = "/srv/vornik"; }).services.vornik.tree;
      expected = "/srv/vornik";
    };
    "files stand in for Nix" = holds (evaluates {
      settings = ../src/ctl/offline/starter/vornik.yaml;
      projects.assistant = ../src/ctl/offline/starter/assistant.yaml;
      swarms.team = ../src/config/default-swarm.md;
    });
    "a misspelt key is an error" = holds (!evaluates { projects.a.permissions.alowedTools = [ ]; });
    "a value of the wrong kind is an error" = holds (
      !evaluates { projects.a.defaultPriority = "high"; }
    );
    "a git token goes through a credential" = holds (
      lib.all
        (lib.flip lib.hasInfix (unitWith {
          git = {
            inherit url;
            tokenFile = "/run/secrets/git";
          };
        }))
        [
          "LoadCredential=git-token-file:/run/secrets/git"
          "--git-token-file=/run/credentials/vornik.service/git-token-file"
        ]
    );
    "the firewall opens the server's port" = {
      expr =
        (configWith {
          openFirewall = true;
          settings.server.address = "[::]:8443";
        }).networking.firewall.allowedTCPPorts;
      expected = [ 8443 ];
    };

    "a local PostgreSQL gets pgvector, and comes first" =
      let
        config = configWith { database.createLocally = true; };
        inherit (config.services) postgresql;
        inherit (config.systemd.services) vornik postgresql-setup;
      in
      holds (
        complaints config == [ ]
        && map lib.getName (postgresql.extensions postgresql.package.pkgs) == [ "pgvector" ]
        && lib.hasInfix "CREATE EXTENSION" postgresql-setup.postStart
        && lib.elem "postgresql.target" vornik.after
        && lib.hasInfix "--database-url=postgres:///vornik?host=/run/postgresql&port=5432" vornik.serviceConfig.ExecStart
      );
    "a worker reaches its database and bucket through credentials" =
      let
        unit = unitWith {
          database.urlFile = "/run/secrets/database";
          blobs = bucket // {
            endpoint = "https://s3.example.com";
          };
          node.name = "ash";
          node.roles = [ "workers" ];
        };
      in
      {
        expr = lib.filter (text: !lib.hasInfix text unit) [
          "LoadCredential=database-url-file:/run/secrets/database"
          "--database-url-file=/run/credentials/vornik.service/database-url-file"
          "--blobs=s3://agents"
          "--blobs-credentials-file=/run/credentials/vornik.service/blobs-credentials-file"
          "AWS_ENDPOINT_URL=https://s3.example.com"
          "--node-name=ash"
          "--roles=workers"
        ];
        expected = [ ];
      };
    "a database URL with a user and a port is accepted" = accepts {
      database.url = "postgres://vornik@db.example.com:5432/vornik";
    };
    "a password in the database URL is refused" = refuses "holds a password" {
      database.url = "postgres://vornik:secret@db.example.com/vornik";
    };
    "a password among the database URL's parameters is refused" = refuses "holds a password" {
      database.url = "postgres:///vornik?password=secret";
    };
    "a database URL file in the store is refused" = refuses "database-url-file is a Nix path" {
      database.urlFile = ./module.nix;
    };
    "two databases are refused" = refuses "more than one database" {
      database.url = "postgres:///vornik";
      database.urlFile = "/run/secrets/database";
    };
    "a bucket without credentials is refused" = refuses "has no credentials" {
      blobs = { inherit (bucket) url; };
    };
    "credentials without a bucket are refused" = refuses "names no bucket" {
      blobs = { inherit (bucket) credentialsFile; };
    };
    "a lone worker is refused" = refuses "leaves work to other nodes" { node.roles = [ "workers" ]; };

    "host commands are off unless allowed" = {
      expr = map (git: (aloneWith { inherit git; }).services.vornik.extraArgs) [
        { inherit url; }
        {
          inherit url;
          allowHostCommands = true;
        }
      ];
      expected = [
        [ "--git=${url}" ]
        [
          "--git=${url}"
          "--allow-host-commands"
        ]
      ];
    };

    "speech models join the other settings" =
      let
        config = aloneWith {
          settings.voice.stt.language = "de";
          speech.whisperModel = pkgs.emptyFile;
          speech.piperVoice = {
            model = pkgs.emptyFile;
            settings = pkgs.emptyFile;
          };
        };
      in
      holds (
        lib.all (lib.flip lib.hasInfix config.services.vornik.tree.buildCommand) [
          ''"stt":{"language":"de","model":"${builtins.unsafeDiscardStringContext pkgs.emptyFile}"}''
          "-vornik-voice/voice.onnx"
        ]
      );
    "speech models beside git are refused" = refusesSpeech { git = { inherit url; }; };
    "speech models beside a folder are refused" = refusesSpeech { configDir = "/srv/vornik"; };
    "speech models beside a settings file are refused" = refusesSpeech {
      settings = ../src/ctl/offline/starter/vornik.yaml;
    };
    "two models for one use are refused" = refuses "both name a model" {
      speech.whisperModel = pkgs.emptyFile;
      settings.voice.stt.model = "/var/lib/models/ggml-base.bin";
    };

    "an environment file provides secrets" = accepts {
      environmentFile = "/run/secrets/vornik.env";
      settings.chat.api_key_env = "KEY";
    };
    "a wired workflow is accepted" = accepts {
      workflows.w = lib.recursiveUpdate twoSteps {
        entrypoint = "write";
        steps.write.on_success = "check";
      };
    };

    "a credential in the store is refused" = refuses "credentials.KEY is a Nix path" {
      credentials.KEY = ./module.nix;
    };
    "an environment file in the store is refused" = refuses "environmentFile is a Nix path" {
      environmentFile = pkgs.emptyFile;
    };
    "a secret file in the store is refused" =
      refuses "projects.a.telegram.bot_token_file is a Nix path"
        {
          projects.a.telegram.bot_token_file = "${pkgs.emptyFile}";
        };
    "a git key in the store is refused" = refuses "git-ssh-key is a Nix path" {
      git = {
        inherit url;
        sshKeyFile = ./module.nix;
      };
    };
    "a password in the git URL is refused" = refuses "holds a password" {
      git.url = "https://me:secret@example.com/tree.git";
    };
    "a token in the git URL is refused" = refuses "hold a token" {
      git.url = "HTTPS://secret@example.com/tree.git";
    };
    "the token's user in the git URL is accepted" = accepts {
      git.url = "https://deploy@example.com/tree.git";
      git.tokenFile = "/run/secrets/git";
    };
    "an SSH user is accepted" = accepts { git.url = "ssh://git@example.com:22/tree.git"; };
    "a secret that nothing provides is refused" = refuses "settings.chat.api_key_env names a secret" {
      settings.chat.api_key_env = "KEY";
    };
    "two sources are refused" = refuses "more than one source" {
      git = { inherit url; };
      projects.a = { };
    };
    "a firewall opening for loopback is refused" = refuses "openFirewall needs" {
      openFirewall = true;
      settings.server.address = "127.0.0.1:8080";
    };
    "steps that rely on their order are refused" = refuses "relies on the order" {
      workflows.w = twoSteps;
    };
  }
)
