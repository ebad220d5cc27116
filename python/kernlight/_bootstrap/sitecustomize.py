"""`kernlight run` and `proton` put this folder on PYTHONPATH, so that kernlight comes before the program's first line.

Any Python may load this file, even Python 2, and must then run as it would without it.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _FOLDER]

if (os.environ.get("KERNLIGHT_RUN_OUTPUT") or os.environ.get("KERNLIGHT_PROTON")) and sys.hexversion >= 0x03070000:
    with open(os.path.join(_FOLDER, "_kernlight_loader.py"), "rb") as _file:
        _loader = {"__file__": _file.name}
        exec(compile(_file.read(), _file.name, "exec"), _loader)
    exec("import_kernlight()", _loader)

# The one that this hides, if there is one. `site` expects the ImportError if there is none.
_this = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
