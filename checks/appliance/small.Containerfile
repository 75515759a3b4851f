# The part of the agent image that the scenarios use. An emulated machine is slow to load the whole.
FROM localhost/vornik-agent:latest AS whole
USER 0
RUN cd /usr/bin && set -f && programs="bash grep $(dpkg -L coreutils | grep ^/usr/bin/)" \
    && for program in $programs; do realpath -s "$program"; ldd "$program" | grep -o '/[^ ]*'; done | sort -u >/tmp/files \
    && find /usr/local/bin/vornik-guest /usr/share/fonts ! -type d \
        \( ! -path '*/fonts/*' -o -name 'NotoSans-*' -o -name 'NotoSansMono-*' \) >>/tmp/files \
    && mkdir -p /small/tmp /small/etc \
    && xargs -n1 cp --parents --dereference --target-directory /small </tmp/files

FROM scratch
COPY --from=whole /small /
ENV PATH=/usr/local/bin:/usr/bin LANG=C.UTF-8
STOPSIGNAL SIGKILL
ARG GENERATION
LABEL io.vornik.sandbox-tools=bash,cat,grep,head,sort,vornik-guest generation=$GENERATION
