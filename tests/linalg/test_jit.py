import os
import subprocess
import sys


def test_kernels_run_where_no_cache_folder_is_writable():
    code = """
import numba.core.caching as caching

def refuse(self):
    raise PermissionError

caching._CacheLocator.ensure_cache_path = refuse
import leastwise as lw
print(lw.metrics.mse([1.0, 2.0], [1.0, 4.0]))
"""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment
    )
    assert done.stdout == "2.0\n"
    assert "compiling" in done.stderr
