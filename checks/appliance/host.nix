# The system that the scenarios expect, in its four generations.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  tree = lib.importJSON ./tree.json;
  declared = model: {
    settings = lib.recursiveUpdate tree.settings { chat = { inherit model; }; };
    projects.assistant = tree.project;
    # No scenario uses these. They put the module's markdown before the loader.
    swarms.pair = {
      roles = [ { name = "writer"; } ];
      body = ''
        ## Role prompts

        ### writer
        Don't pad. `$HOME` is only text.
      '';
    };
    workflows.brief = {
      name = "brief";
      description = "Writes a brief.";
      version = "1.0";
      author = "The vornik project";
      license = "Apache-2.0";
      steps.write.prompt = "Write a brief.";
    };
    workflows.research = ../../src/workflow/bundled/research.md;
  };
  generations = rec {
    first = declared "first";
    second = declared "second" // {
      image = config.scenarios.secondImage;
    };
    git.git = {
      url = "git://127.0.0.1/tree.git";
      interval = "2s";
    };
    git-second = git // {
      inherit (second) image;
    };
  };
in
{
  options.scenarios = {
    generation = lib.mkOption {
      type = lib.types.enum (lib.attrNames generations);
      default = "first";
      description = "Which generation this is.";
    };
    secondImage = lib.mkOption {
      type = lib.types.package;
      description = "An agent image that differs from the first generation's.";
    };
  };

  config = {
    services.vornik = lib.mkMerge (
      lib.singleton {
        enable = true;
        admins = [ "admin" ];
        credentials.BOT_TOKEN = "/etc/bot-token";
        doctor.startAt = "yearly";
      }
      ++ lib.mapAttrsToList (name: lib.mkIf (config.scenarios.generation == name)) generations
    );

    users.users.admin.isNormalUser = true;

    environment.etc = {
      bot-token = {
        text = "1:scenario";
        mode = "0400";
      };
      "scenarios/appliance".source = ./.;
      "scenarios/images/sample.md".source = ../../images/sample.md;
      "scenarios/images/tools.json".source = ../../images/tools.json;
    };

    systemd.services.scenario-loopback = {
      wantedBy = [ "multi-user.target" ];
      before = [ "vornik.service" ];
      serviceConfig.ExecStart = "${lib.getExe' pkgs.python3 "python3"} ${./loopback.py} serve 8900";
    };
    systemd.services.scenario-git = {
      wantedBy = [ "multi-user.target" ];
      serviceConfig = {
        User = "admin";
        ExecStartPre = "+${lib.getExe' pkgs.coreutils "install"} -d -o admin /srv/tree.git";
        ExecStart = "${lib.getExe' pkgs.gitMinimal "git"} daemon --listen=127.0.0.1 --export-all --base-path=/srv";
      };
    };
  };
}
