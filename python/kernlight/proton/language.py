"""Importing this says why it cannot be used."""

raise ImportError("proton.language is not built in kernlight. Use triton.profiler.language, with Proton itself.")
