# Two commits, each of which edits one line of the manifest.
rm "assets/$retired"
sed -i "/ $retired\$/d" assets/MANIFEST
vcs_commit "Retire $retired" "assets/$retired" assets/MANIFEST
cat "incoming/$replacement" >"assets/$replacement"
rm "incoming/$replacement"
hash=$(sha256sum "assets/$replacement")
sed -i "/ $replacement\$/s/^[0-9a-f]*/${hash%% *}/" assets/MANIFEST
vcs_commit "Replace $replacement" "assets/$replacement" assets/MANIFEST
