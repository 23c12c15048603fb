sed -i -E "s/^$old_key = ([0-9]+)\$/$new_key = \\1000/" services/*/*.conf
vcs_commit "Give $old_key in milliseconds" services
