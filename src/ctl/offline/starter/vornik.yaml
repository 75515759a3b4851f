# Daemon-wide settings. Every key is optional, and a saved change applies at once.
# Check the tree with `vornikctl config validate DIR`; `vornikctl config schema` lists every key.

# The model: any OpenAI-compatible server. A secret is never written here: `api_key_env` names
# the environment variable that holds it, and `api_key_file` the file.
# chat:
#   endpoint: http://127.0.0.1:11434/v1
#   model: qwen3
#   api_key_env: MODEL_API_KEY

# Where health checks, metrics and the API are served.
# server:
#   address: 127.0.0.1:8080

# The image in which commands run and documents are rendered. It is never pulled.
# runtime:
#   image: localhost/vornik-agent:latest
