import sys
print("N" + sys.argv[1][:8], end="")
