"""Records each kernel of flawed.py as NAME.klt and its twin as NAME-mended.klt, and their PC samples as *.pcs.klt."""

import time

import flawed
import torch

import kernlight


def record_all(mode, suffix, launches):
    # The outer session keeps the hardware set up, and CUPTI attached.
    with kernlight.start("all" + suffix, mode=mode, source=False):
        for launch in flawed.FLAWS.values():
            launch(False), launch(True)
        for name, launch in flawed.FLAWS.items():
            for mended in (False, True):
                torch.cuda.synchronize()
                with kernlight.start(name + "-mended" * mended + suffix, mode=mode, operators=False, memory=False):
                    launches(lambda launch=launch, mended=mended: launch(mended))


def for_seconds(seconds):
    def launches(launch):
        began = time.perf_counter()
        while time.perf_counter() - began < seconds:
            for _ in range(10):
                launch()
            torch.cuda.synchronize()

    return launches


record_all("pcsampling", ".pcs.klt", for_seconds(0.01))
record_all("counters", ".klt", for_seconds(0.02))
