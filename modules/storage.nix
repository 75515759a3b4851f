# PostgreSQL and a bucket in place of the state folder, and this node's place among several.
{ config, lib, ... }:
let
  inherit (lib) types;
  cfg = config.services.vornik;
  inherit (cfg) database blobs node;
  inherit (import ./flags.nix { inherit lib; })
    optional
    switch
    whereSet
    pass
    ;

  localUrl = "postgres:///vornik?host=/run/postgresql&port=${toString config.services.postgresql.settings.port}&user=vornik";
  databases = lib.count lib.id [
    database.createLocally
    (database.url != null)
    (database.urlFile != null)
  ];

  flags = {
    values = {
      database-url = if database.createLocally then localUrl else database.url;
      blobs = blobs.url;
      node-name = node.name;
      roles = lib.mapNullable (lib.concatStringsSep ",") node.roles;
    };
    # The loader keeps a tree from git from naming these.
    secrets = {
      database-url-file = database.urlFile;
      blobs-credentials-file = blobs.credentialsFile;
    };
    switches.blobs-instance-role = blobs.instanceRole;
  };
  variables = whereSet {
    AWS_ENDPOINT_URL = blobs.endpoint;
    AWS_REGION = blobs.region;
  };
in
{
  options.services.vornik = {
    database = {
      createLocally = switch "Runs PostgreSQL with pgvector on this host, with a database and a role named `vornik`.";
      url = optional types.str "The URL of a PostgreSQL database, if it holds no password.";
      urlFile = optional types.path "A file with the URL of a PostgreSQL database.";
    };
    blobs = {
      url = optional types.str "Where files are kept: `s3://BUCKET` or `s3://BUCKET/PREFIX`.";
      endpoint = optional types.str "The S3 server's URL, if it is not AWS.";
      region = optional types.str "The bucket's region.";
      credentialsFile = optional types.path "The bucket's keys, as an AWS credentials file.";
      instanceRole = switch "Asks the instance metadata service for the bucket's keys.";
    };
    node = {
      name = optional types.str "This node's name, if it is not the host's.";
      roles = optional (types.nonEmptyListOf (
        types.enum [
          "workers"
          "channels"
        ]
      )) "What this node does, if not everything.";
    };
  };

  config = lib.mkIf cfg.enable {
    services.vornik = pass flags;

    services.postgresql = lib.mkIf database.createLocally {
      enable = true;
      extensions = packages: [ packages.pgvector ];
      ensureDatabases = [ "vornik" ];
      ensureUsers = lib.singleton {
        name = "vornik";
        ensureDBOwnership = true;
      };
    };

    systemd.services = {
      # Only a superuser may do this.
      postgresql-setup = lib.mkIf database.createLocally {
        postStart = "psql -d vornik -c 'CREATE EXTENSION IF NOT EXISTS vector'";
      };
      # Not `requires`, which would restart the daemon along with the database.
      vornik = {
        wants = lib.optional database.createLocally "postgresql.target";
        after = lib.optional database.createLocally "postgresql.target";
        environment = variables;
      };
    };

    assertions = [
      {
        assertion = databases <= 1;
        message = ''
          services.vornik.database names more than one database.
          Keep one of: createLocally, url and urlFile.
        '';
      }
      {
        assertion =
          database.url == null || lib.match "[^/]*//[^/]*:[^/]*@.*|.*[?&]password=.*" database.url == null;
        message = ''
          services.vornik.database.url holds a password, which would be written to the store.
          Use services.vornik.database.urlFile.
        '';
      }
      {
        assertion =
          blobs.url == null -> variables == { } && blobs.credentialsFile == null && !blobs.instanceRole;
        message = ''
          services.vornik.blobs names no bucket, so its other options would have no effect.
          Set services.vornik.blobs.url.
        '';
      }
      {
        assertion =
          blobs.url != null
          -> blobs.credentialsFile != null || blobs.instanceRole || cfg.environmentFile != null;
        message = ''
          services.vornik.blobs has no credentials.
          Set credentialsFile or instanceRole, or put AWS's variables in services.vornik.environmentFile.
        '';
      }
      {
        assertion =
          node.roles != null && lib.length (lib.unique node.roles) < 2
          -> databases > 0 && blobs.url != null || cfg.environmentFile != null;
        message = ''
          services.vornik.node.roles leaves work to other nodes, which need a shared database and bucket.
          Set services.vornik.database and services.vornik.blobs.
        '';
      }
    ];
  };
}
