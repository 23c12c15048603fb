mv "incoming/$replacement" assets/
rm "assets/$retired"
(
    cd assets
    for name in *.bin; do
        echo "$(sha256sum <"$name" | cut -d ' ' -f 1) $(wc -c <"$name") $name"
    done >MANIFEST
)
vcs_commit "Replace $replacement and retire $retired" assets
