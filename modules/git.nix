# A git repository as the source of the tree.
{ config, lib, ... }:
let
  inherit (lib) mkOption types;
  inherit (config.services.vornik) enable git;
  inherit (import ./flags.nix { inherit lib; }) optional switch pass;

  flags = {
    values = {
      git = git.url;
      git-ref = git.ref;
      git-path = git.path;
      git-interval = git.interval;
      git-known-hosts = git.knownHostsFile;
      git-allowed-signers = git.allowedSignersFile;
      secrets-dir = git.secretsDir;
      models-dir = git.modelsDir;
    };
    secrets = {
      git-token-file = git.tokenFile;
      git-ssh-key = git.sshKeyFile;
      git-webhook-secret-file = git.webhookSecretFile;
    };
    switches.allow-host-commands = git.allowHostCommands;
  };
in
{
  options.services.vornik.git = optional (types.submodule {
    options = {
      url = mkOption {
        type = types.str;
        example = "ssh://git@example.com/ops/vornik.git";
        description = "The repository.";
      };
      ref = optional types.str "The branch, tag or commit to follow.";
      path = optional types.str "The tree's folder in the repository.";
      interval = optional types.str "How often to fetch, such as `30s`.";
      tokenFile = optional types.path "A file with the token for an HTTPS remote.";
      sshKeyFile = optional types.path "The private key for an SSH remote.";
      knownHostsFile = optional types.path "The host keys of an SSH remote.";
      allowedSignersFile = optional types.path "The SSH keys, one of which must have signed the commit.";
      webhookSecretFile = optional types.path "A file with the secret of the push webhook.";
      secretsDir = optional types.str "The folder under which the tree may name secret files.";
      modelsDir = optional types.path "The folder under which the tree may name speech models.";
      allowHostCommands = switch "Lets the tree run MCP servers on the host, with the daemon's own rights.";
    };
  }) "Follows a git repository, in place of a tree that is declared here.";

  config.services.vornik = lib.mkIf (enable && git != null) (pass flags);
}
