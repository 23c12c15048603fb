import sys
sys.path.insert(0, sys.argv[1])
from greet import greet
print(greet(sys.stdin.read()), greet(""), sep="\n")
