# Usage: sh compile-oak.sh VERSION FOLDER. Leaves the executable at FOLDER/bin/oak.
set -eu
cargo install oakvcs-cli --version "$1" --root "$2" && exit

# The published lock file can name crates that are no longer on offer, and cargo has no option to ignore it.
# So build a copy without it, from the archive that the failed attempt downloaded.
for crate in "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"oakvcs-cli-$1.crate"; do
    [ -f "$crate" ] || exit 1
done
mkdir -p "$2/source"
tar -xzf "$crate" -C "$2/source" --strip-components=1 --exclude=Cargo.lock
printf '\n[workspace]\n' >> "$2/source/Cargo.toml" # or it would join one in a folder above
cargo install --path "$2/source" --root "$2"
rm -rf "$2/source"
