from examining import pose
from oracle import checks

pose(checks)
