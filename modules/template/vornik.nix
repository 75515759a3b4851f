{
  services.vornik = {
    enable = true;
    # Who can run vornikctl, besides root.
    admins = [ ];
    # A file that holds the token from @BotFather.
    credentials.BOT_TOKEN = "/etc/secrets/bot-token";
    # Any OpenAI-compatible server.
    settings.chat = {
      endpoint = "http://127.0.0.1:11434/v1";
      model = "qwen3";
    };
    projects.assistant = {
      permissions.allowedTools = [
        "send_artifact"
        "run_shell"
      ];
      telegram = {
        bot_token_env = "BOT_TOKEN";
        # Your numeric Telegram id.
        sender_allowlist = [ 123456789 ];
      };
    };
  };
}
