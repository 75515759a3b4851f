# shellcheck shell=bash
# Loads $archive as $pin, and removes the images that earlier runs loaded.
set -euo pipefail
: "${archive:?}" "${pin:?}" "${default_pin:?}"

if ! podman image exists "$pin"; then
    echo "loading $archive"
    loaded=$(podman load --quiet --input "$archive")
    loaded=${loaded##*: }
    # The first container maps the whole image to this user, which would delay a first job.
    container=$(podman create --pull=never --userns=keep-id --network=none "$loaded" true)
    podman rm "$container" >/dev/null
    # Last, so that an interrupted load is done again.
    podman tag "$loaded" "$pin"
    [[ $loaded == "$default_pin" ]] || podman untag "$pin" "$loaded"
fi

# For a tree that pins nothing.
podman tag "$pin" "$default_pin"

# The one before stays: the daemon keeps it if the new one fails, and a rollback needs no load.
cd "$HOME"
touch current previous
if [[ $(<current) != "$pin" ]]; then
    mv current previous
    echo "$pin" >current
fi
podman images --format '{{.Repository}}:{{.Tag}}' | while read -r name; do
    [[ $name == "${pin%:*}":* && $name != "$pin" && $name != "$(<previous)" ]] || continue
    # By name and without force: an image that has another name or a container survives.
    podman rmi "$name" || echo "keeping $name for now"
done
