import gc
import os
import platform
import subprocess
import sys

import pytest

from botorch_pareto_shell.files import workers
from botorch_pareto_shell.files.workers import _import_quickly

PAGE_FAULTS = """
import resource, threading, numpy as np
from botorch_pareto_shell.files.workers import _give_back, reuse_memory

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()

def faults():
    start = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(30):
        [np.ones(2**17) for _ in range(16)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - start

def task():
    before, held = faults(), resident()
    reuse_memory()
    during = faults()
    _give_back()
    print(before, during, resident() - held)

threading.Thread(target=task).start()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is glibc that Dask sets up.")
def test_a_task_reuses_memory_and_gives_it_back():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    printed = subprocess.check_output([sys.executable, "-c", PAGE_FAULTS], env=environment)
    before, during, kept = map(int, printed.split())
    assert 10 * during < before
    assert kept < 2**22


def test_a_failed_import_leaves_the_garbage_collector_on():
    with pytest.raises(ImportError):
        _import_quickly("no_such_module")
    assert gc.isenabled()


def test_a_task_that_outlives_its_pass_opens_no_gap():
    workers._begin("os")
    workers.reuse_memory()
    assert workers._ends
    workers._give_back()
    workers.reuse_memory()
    assert not workers._ends
