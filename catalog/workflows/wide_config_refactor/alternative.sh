# Another tool, and one commit for each stage.
for stage in production staging development; do
    python3 - services/*/$stage.conf <<END
import sys
for path in sys.argv[1:]:
    lines = [line.partition(" = ") for line in open(path)]
    new = [f"$new_key = {int(rest) * 1000}\n" if key == "$old_key" else key + sign + rest for key, sign, rest in lines]
    open(path, "w").writelines(new)
END
    vcs_commit "Use milliseconds in $stage" services
done
