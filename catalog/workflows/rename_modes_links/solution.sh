mkdir bin lib
mv "scripts/$library.sh" lib/
chmod -x "lib/$library.sh"
for script in scripts/*.sh; do
    mv "$script" "bin/$(basename "$script" .sh)"
done
chmod +x bin/*
ln -sfn "../bin/$(basename "$(readlink hooks/default)" .sh)" hooks/default
cp --remove-destination profiles/base.conf "profiles/$pinned.conf"
ln -sf base.conf "profiles/$shared.conf"
vcs_commit "Lay the tools out anew" scripts bin lib hooks profiles
