import json, sys
sys.path.insert(0, sys.argv[1])
from greet import greet
results = {"comma": greet("Ada") == "Hello, Ada", "nobody": greet("") == "Hello, stranger"}
print(json.dumps({"checks": [{"name": name, "ok": ok} for name, ok in results.items()]}))
