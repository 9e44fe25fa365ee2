"""Turns `dbt --help` into rowcall's process, in whichever Python the team's dbt command starts.

rowcall puts this folder on PYTHONPATH, so Python imports this file before it runs anything else. A wrapper that is
itself written in Python, such as Poetry, has other arguments and is left alone.
"""

import os
import sys

if getattr(sys, "argv", [])[1:] == ["--help"]:
    folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    os.execv(sys.executable, [sys.executable, os.path.join(folder, "main.py")])
