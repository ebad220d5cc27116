"""Runs a program once it has the GPU to itself. PyTorch is imported while it waits, which takes longer than most do.

python take_turn.py LOCK PROGRAM ARGUMENTS...
"""

import fcntl
import os
import runpy
import sys

import torch._dynamo  # noqa: F401

_, lock, *sys.argv = sys.argv
sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
fcntl.flock(os.open(lock, os.O_WRONLY | os.O_CREAT), fcntl.LOCK_EX)
runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
