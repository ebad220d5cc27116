"""Records the counters of each kernel of flawed.py as NAME.klt, and of its twin as NAME-mended.klt.

Their PC samples go into NAME.pcs.klt and NAME-mended.pcs.klt. See tests/data/flaws.
"""

import flawed
import torch

import kernlight


def record_all(mode, suffix, launches):
    for name, launch in flawed.FLAWS.items():
        for mended in (False, True):
            with kernlight.start(name + "-mended" * mended + suffix, mode=mode, source=not mended, memory=False):
                for _ in range(launches):
                    launch(mended)


# CUPTI cannot place samples in a kernel that has run between sessions.
with kernlight.start("all", mode="pcsampling"):
    for launch in flawed.FLAWS.values():
        launch(False), launch(True)
    torch.cuda.synchronize()
    record_all("pcsampling", ".pcs.klt", 10)
record_all("counters", ".klt", 30)
