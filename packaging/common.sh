# shellcheck shell=bash
# Shared by the scripts that build and check the packages. They read it from the top of the checkout.

rust_version=1.95.0
tools=$(realpath -m target/tools)

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Runs a command, and shows what it wrote only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "$* failed: $output"
}

# Sets `platforms` to the arguments, or to all if there is none. A processor's name stands for Linux on it.
choose_platforms() {
    platforms=("$@")
    [ $# -gt 0 ] || platforms=(x86_64 aarch64 windows)
    local platform
    for platform in "${platforms[@]}"; do
        case $platform in
            x86_64 | aarch64 | windows) ;;
            *) fail "unknown platform '$platform': choose x86_64, aarch64 or windows" ;;
        esac
    done
}

# What Rust calls a platform.
target_of() {
    case $1 in
        windows) echo x86_64-pc-windows-gnu ;;
        *) echo "$1-unknown-linux-musl" ;;
    esac
}

# The name of a platform's binary.
program_of() {
    case $1 in
        windows) echo smartdelay.exe ;;
        *) echo smartdelay ;;
    esac
}

# What Debian and OCI call a processor.
architecture_of() {
    case $1 in
        x86_64) echo amd64 ;;
        aarch64) echo arm64 ;;
    esac
}

# Installs the Debian packages that are missing. Without root, names them and fails.
need_debian_packages() {
    command -v dpkg-query >/dev/null || fail "this needs Debian or Ubuntu, with the packages $*"
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" = 0 ] || fail "some packages are missing. Run: sudo apt-get install ${missing[*]}"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}"
}

# Puts the pinned tools first on the PATH. They are installed anew when a pin changes or the checkout moves.
use_tools() {
    local wanted
    wanted=$(echo "$tools $rust_version" && cat packaging/requirements.txt)
    if [ "$wanted" != "$(cat "$tools/installed" 2>/dev/null)" ]; then
        command -v micromamba >/dev/null || fail "micromamba must be on the PATH, to install Rust $rust_version"
        rm -rf "$tools/installed" "$tools/rust" "$tools/python"
        /usr/bin/python3 -m venv "$tools/python" || fail "/usr/bin/python3 must have venv (Debian: python3-venv)"
        "$tools/python/bin/pip" install --quiet --requirement packaging/requirements.txt
        micromamba create --quiet --yes --prefix "$tools/rust" --override-channels --channel conda-forge \
            "rust=$rust_version" "rust-src=$rust_version"
        echo "$wanted" >"$tools/installed"
    fi
    export PATH=$tools/python/bin:$tools/rust/bin:$PATH
    export ZIG_GLOBAL_CACHE_DIR=$tools/cache/zig CARGO_ZIGBUILD_CACHE_DIR=$tools/cache/zigbuild
}

# A field of [package] in Cargo.toml.
package_field() {
    cargo metadata --format-version 1 --no-deps | jq --exit-status --raw-output ".packages[0].$1"
}

# Writes to stdout an archive that says nothing of who made it, or when.
plain_tar() {
    tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "$@"
}

# Zips the folder FILES to the absolute path ZIP, likewise. It sets the files' times.
plain_zip() (
    local files=$1 zip=$2
    cd "$files/.." || exit
    find "${files##*/}" -exec touch --date "@$SOURCE_DATE_EPOCH" {} +
    find "${files##*/}" -type f | LC_ALL=C sort | TZ=UTC zip --quiet -9 -X -@ "$zip"
)

# Copies the man page and the completions from the folder FILES to their usual places under the folder SHARE.
install_help() {
    local files=$1 share=$2
    install -D -m 644 "$files/man/smartdelay.1" "$share/man/man1/smartdelay.1"
    install -D -m 644 "$files/completions/smartdelay.bash" "$share/bash-completion/completions/smartdelay"
    install -D -m 644 "$files/completions/smartdelay.fish" "$share/fish/vendor_completions.d/smartdelay.fish"
    install -D -m 644 "$files/completions/_smartdelay" "$share/zsh/site-functions/_smartdelay"
}

# Fails if BINARY gives away where it was built. `checkout` is the top of the checkout.
names_no_local_folder() {
    if grep -qaF -e "${checkout:?}/target/" -e "$checkout/src/" -e "${CARGO_HOME:-$HOME/.cargo}/" "$1"; then
        fail "the binary names a folder of this machine"
    fi
}
