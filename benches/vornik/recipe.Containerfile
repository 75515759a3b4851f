# The yardstick for rendering: the agent image, with pandoc and WeasyPrint.
FROM localhost/vornik-agent:latest
USER root
RUN apt-get update && apt-get install -y --no-install-recommends pandoc weasyprint
