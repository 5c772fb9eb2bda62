"""`python -m oraclebuild` is the command `oraclebuild`."""

import os
import sys

from oraclebuild._program import environment, find

os.execve(find(), ["oraclebuild", *sys.argv[1:]], environment())
