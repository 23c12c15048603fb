import json, sys
seen = json.load(open(sys.argv[1]))
lines = seen["stdout"].splitlines()
results = {"comma": lines[:1] == ["Hello, N" + seen["seed"][:8]], "nobody": lines[1:] == ["Hello, stranger"]}
print(json.dumps({"checks": [{"name": name, "ok": ok} for name, ok in results.items()]}))
