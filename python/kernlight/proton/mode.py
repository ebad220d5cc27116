"""Importing this says why it cannot be used."""

raise ImportError("proton.mode is not built in kernlight. Use triton.profiler.mode, with Proton itself.")
