# Installs system packages, for the scripts that source this file.
# shellcheck shell=sh

# Runs a command as root, saying so first.
as_root() {
    echo "  $*"
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

have() {
    command -v "$1" >/dev/null 2>&1
}

install_package() {
    if have apt-get; then
        [ -n "${apt_is_fresh:-}" ] || as_root apt-get update -qq || return
        apt_is_fresh=yes
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1"
    elif have dnf; then
        as_root dnf install -y "$1"
    elif have pacman; then
        as_root pacman -S --needed --noconfirm "$1"
    elif have zypper; then
        as_root zypper --non-interactive install "$1"
    elif have apk; then
        as_root apk add "$1"
    elif have brew; then
        brew install "$1"
    else
        false
    fi
}

# need PROGRAM [PACKAGE]: installs the package unless the program is there, or exits.
need() {
    have "$1" && return
    echo "$1 is missing, so the package ${2:-$1} will be installed:"
    if ! install_package "${2:-$1}" || ! have "$1"; then
        echo "error: cannot install ${2:-$1}; install it yourself, then run this again" >&2
        exit 1
    fi
}
