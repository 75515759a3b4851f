# The tree that the daemon follows: declared here or given as a folder, and checked by the real
# loader during the system build.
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

  fileOr =
    options:
    let
      declared = types.submodule { inherit options; };
    in
    types.either types.path declared // { inherit (declared) getSubOptions; };

  body = mkOption {
    type = types.lines;
    default = "";
    description = "The markdown after the front matter, where prompts go.";
  };

  # JSON is YAML. With one key on a line, the loader's messages point at something readable.
  writeYaml = schema: value: "jq . <<<${lib.escapeShellArg (builtins.toJSON (schema.written value))}";
  writeMarkdown =
    schema: value:
    "{ echo ---; ${writeYaml schema value}; printf '%s\\n' --- ${lib.escapeShellArg value.body}; }";

  writeFile =
    write: path: value:
    let
      command = if lib.isStringLike value then "cat ${lib.escapeShellArg "${value}"}" else write value;
    in
    "${command} >$out/${lib.escapeShellArg path}\n";
  writeFolder =
    folder: extension: write:
    lib.concatStrings (
      lib.mapAttrsToList (id: writeFile write "${folder}/${id}.${extension}") cfg.${folder}
    );

  implied = cfg.speech.settings // {
    runtime.image = cfg.podman.pin;
  };
  writeDeclared = lib.concatStrings [
    "mkdir -p $out/{projects,swarms,workflows}\n"
    (writeFile (
      settings: writeYaml schemas.vornik (lib.recursiveUpdate implied (schemas.vornik.written settings))
    ) "vornik.yaml" cfg.settings)
    (writeFolder "projects" "yaml" (writeYaml schemas.project))
    (writeFolder "swarms" "md" (writeMarkdown schemas.swarm))
    (writeFolder "workflows" "md" (writeMarkdown schemas.workflow))
  ];

  checked =
    write:
    pkgs.runCommand "vornik-tree"
      {
        nativeBuildInputs = [
          cfg.package
          pkgs.jq
        ];
      }
      ''
        ${write}
        vornikctl config validate $out
      '';

  isInStore = path: lib.isPath path || lib.hasPrefix builtins.storeDir "${path}";
in
{
  options.services.vornik = {
    settings = mkOption {
      type = fileOr schemas.vornik.options;
      default = { };
      example.chat = {
        endpoint = "http://127.0.0.1:11434/v1";
        model = "qwen3";
      };
      description = "`vornik.yaml`, in Nix or as a file.";
    };
    projects = mkOption {
      type = types.attrsOf (fileOr schemas.project.options);
      default = { };
      example.assistant.permissions.allowedTools = [ "run_shell" ];
      description = "The projects by id, each in Nix or as a YAML file.";
    };
    swarms = mkOption {
      type = types.attrsOf (fileOr (schemas.swarm.options // { inherit body; }));
      default = { };
      description = "The swarms by id, each in Nix or as a markdown file.";
    };
    workflows = mkOption {
      type = types.attrsOf (fileOr (schemas.workflow.options // { inherit body; }));
      default = { };
      description = "The workflows by file name, each in Nix or as a markdown file.";
    };
    configDir = mkOption {
      type = types.nullOr types.path;
      default = null;
      example = lib.literalExpression "./vornik";
      description = ''
        A ready tree. A Nix path is checked during the build and rolls back with the system.
        A string such as `"/srv/vornik"` is followed live instead.
      '';
    };
    tree = mkOption {
      type = types.nullOr types.path;
      readOnly = true;
      internal = true;
      description = "The tree in force, or null when it comes from git.";
    };
  };

  config.services.vornik.tree =
    if cfg.git != null then
      null
    else if cfg.configDir == null then
      checked writeDeclared
    else if isInStore cfg.configDir then
      checked "cp -rL ${lib.escapeShellArg "${cfg.configDir}"} $out"
    else
      cfg.configDir;
}
