# Copy, relink and delete, in three commits, and with other permission bits than the usual ones.
install -D -m 600 "scripts/$library.sh" "lib/$library.sh"
for name in $(ls scripts | grep -vx "$library.sh"); do
    install -D -m 700 "scripts/$name" "bin/${name%.sh}"
done
vcs_commit "Copy the scripts" bin lib
target=$(readlink hooks/default | sed 's,scripts/\(.*\)\.sh,bin/\1,')
rm hooks/default "profiles/$pinned.conf"
ln -s "$target" hooks/default
mv "profiles/$shared.conf" "profiles/$pinned.conf"
ln -s base.conf "profiles/$shared.conf"
vcs_commit "Change the links" hooks profiles
rm -r scripts
vcs_commit "Remove the old scripts" scripts
