# One project: an agent with its own tools, files and conversations. Its id is the file's name.
# `vornikctl config schema project` lists every key.
displayName: Assistant

permissions:
  # Beyond the built-in tools. Also available: web_fetch, delegate.
  allowedTools: [send_artifact, run_shell]

chat:
  system_prefix: Deliver documents as files.

# To talk to it on Telegram, make a bot with @BotFather and put its token in the daemon's
# environment. Only the numeric user ids in the list are answered.
# telegram:
#   bot_token_env: ASSISTANT_BOT_TOKEN
#   sender_allowlist: [123456789]

# schedules:
#   - name: weekly-plan
#     cron: "0 8 * * MON"
#     prompt: Write a one-page planner for this week, as a PDF.
#     destination: { telegram: 123456789 }
