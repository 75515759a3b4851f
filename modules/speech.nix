# Speech models as Nix values, so that the system build can fetch them.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (lib) mkOption types;
  cfg = config.services.vornik;
  inherit (cfg.speech) whisperModel piperVoice;

  # Piper finds a voice's settings beside it, which two files in the store never are.
  voice = pkgs.runCommand "vornik-voice" { } ''
    install -D ${lib.escapeShellArg "${piperVoice.model}"} $out/voice.onnx
    install -D ${lib.escapeShellArg "${piperVoice.settings}"} $out/voice.onnx.json
  '';
  models =
    lib.optionalAttrs (whisperModel != null) { stt = "${whisperModel}"; }
    // lib.optionalAttrs (piperVoice != null) { tts = "${voice}/voice.onnx"; };
  storeFile =
    description:
    mkOption {
      type = types.path;
      inherit description;
    };
in
{
  options.services.vornik.speech = {
    whisperModel = mkOption {
      type = types.nullOr types.path;
      default = null;
      description = "A whisper.cpp model, for voice notes and recordings. Sets `settings.voice.stt.model`.";
    };
    piperVoice = mkOption {
      type = types.nullOr (
        types.submodule {
          options.model = storeFile "The `.onnx` file, as a Nix path or a fetched file.";
          options.settings = storeFile "Its `.onnx.json` file.";
        }
      );
      default = null;
      description = "A Piper voice, for spoken replies. Sets `settings.voice.tts.model`.";
    };
    # Not written to `settings`, which may be a file, and which counts as a source of the tree.
    settings = mkOption {
      type = types.attrs;
      readOnly = true;
      internal = true;
      default = lib.optionalAttrs (models != { }) {
        voice = lib.mapAttrs (_: model: { inherit model; }) models;
      };
      description = "What these options add to `vornik.yaml`.";
    };
  };

  config.assertions = lib.optionals (cfg.enable && models != { }) [
    {
      assertion = cfg.git == null && cfg.configDir == null && !lib.isStringLike cfg.settings;
      message = ''
        services.vornik.speech cannot add to a vornik.yaml that comes from git, configDir or a file.
        Remove it, and set voice.stt.model or voice.tts.model in that vornik.yaml. With git, also set
        services.vornik.git.modelsDir to the models' folder.
      '';
    }
    {
      assertion = lib.all (use: cfg.settings.voice.${use}.model or null == null) (lib.attrNames models);
      message = ''
        services.vornik.speech and services.vornik.settings.voice both name a model for one use.
        Keep one of them.
      '';
    }
  ];
}
