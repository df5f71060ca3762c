"""Share a job's segments among threads, in machine code.

To wake a thread takes as long as a gradient on 10⁵ numbers. So a helper watches for a fraction of a
millisecond after each job, and an optimiser's next call finds it awake. The caller never waits for
a helper to arrive: whatever no helper has taken, it does itself.

`share(team, function, a, b, c, segments, threads)` calls `function(a, b, c, thread, segment)` once
for each segment. Each thread begins with its own range, which its cache may still hold.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache

import llvmlite.binding as llvm
import numpy as np

from symreg.kernels.compiled import builtin
from symreg.kernels.compiled.processor import engine_for, host
from symreg.kernels.cores import workers

_WATCHING = 1000  # turns, in each of which a helper offers its core to any other thread
_WAITING = 10_000  # turns of a few nanoseconds, after which the caller does so too
_NO_TEAM = np.array([1, 0, 0, 0], np.int64)  # always in use

if sys.platform == "win32":
    _GIVE_WAY = ctypes.windll.kernel32.SwitchToThread
else:
    _GIVE_WAY = ctypes.CDLL(None).sched_yield
llvm.add_symbol("give_way", ctypes.cast(_GIVE_WAY, ctypes.c_void_p).value)

_TYPES = """
%team = type { i64, i64, ptr, i64 }  ; whether it is in use, jobs so far, the job, helpers in it
%shared = type { ptr, ptr, ptr, ptr, i64, i64, ptr, i64 }  ; as given; counters; threads so far
"""


def _fields(record: str, names: str) -> str:
    """A pointer to each field of the record that is named as its type is."""
    return "\n".join(
        f"  %{name}.at = getelementptr %{record}, ptr %{record}, i32 0, i32 {k}"
        for k, name in enumerate(names.split())
    )


_TEAM = _fields("team", "busy serial posted inside")
_SHARED = _fields("shared", "function a b c segments threads counters arrived")

# Each range has a counter of the segments taken from it, on a line of the cache to itself.
_WORK = f"""
define internal void @take_part(ptr %shared) {{
entry:
{_SHARED}
  %function = load ptr, ptr %function.at
  %a = load ptr, ptr %a.at
  %b = load ptr, ptr %b.at
  %c = load ptr, ptr %c.at
  %segments = load i64, ptr %segments.at
  %threads = load i64, ptr %threads.at
  %counters = load ptr, ptr %counters.at
  %thread = atomicrmw add ptr %arrived.at, i64 1 monotonic
  %wanted = icmp slt i64 %thread, %threads
  br i1 %wanted, label %range, label %done
range:
  %owner = phi i64 [%thread, %entry], [%other, %onward]
  %counter = getelementptr [8 x i64], ptr %counters, i64 %owner
  %low = mul i64 %owner, %segments
  %high = add i64 %low, %segments
  %start = udiv i64 %low, %threads
  %stop = udiv i64 %high, %threads
  br label %take
take:
  %taken = atomicrmw add ptr %counter, i64 1 monotonic
  %segment = add i64 %start, %taken
  %left = icmp slt i64 %segment, %stop
  br i1 %left, label %call, label %onward
call:
  call void %function(ptr %a, ptr %b, ptr %c, i64 %thread, i64 %segment)
  br label %take
onward:
  %after = add i64 %owner, 1
  %other = urem i64 %after, %threads
  %round = icmp eq i64 %other, %thread
  br i1 %round, label %done, label %range
done:
  ret void
}}
"""

SHARE = f"""{_TYPES}{_WORK}
define internal void @share(
    ptr %team, ptr %function, ptr %a, ptr %b, ptr %c, i64 %segments, i64 %threads) {{
entry:
  %shared = alloca %shared, align 64
  %counters = alloca [8 x i64], i64 %threads, align 64
{_TEAM}
{_SHARED}
  %bytes = mul i64 %threads, 64
  call void @llvm.memset.p0.i64(ptr %counters, i8 0, i64 %bytes, i1 false)
  store ptr %function, ptr %function.at
  store ptr %a, ptr %a.at
  store ptr %b, ptr %b.at
  store ptr %c, ptr %c.at
  store i64 %segments, ptr %segments.at
  store i64 %threads, ptr %threads.at
  store ptr %counters, ptr %counters.at
  store i64 0, ptr %arrived.at
  %busy = atomicrmw xchg ptr %busy.at, i64 1 seq_cst
  %free = icmp eq i64 %busy, 0
  br i1 %free, label %together, label %alone
alone:
  call void @take_part(ptr %shared)
  ret void
together:
  store atomic ptr %shared, ptr %posted.at seq_cst, align 8
  %serial = atomicrmw add ptr %serial.at, i64 1 seq_cst
  call void @take_part(ptr %shared)
  store atomic ptr null, ptr %posted.at seq_cst, align 8
  br label %wait
wait:
  %turns = phi i64 [0, %together], [%more, %idle], [%more, %yield]
  %inside = load atomic i64, ptr %inside.at seq_cst, align 8
  %gone = icmp eq i64 %inside, 0
  br i1 %gone, label %done, label %idle
idle:
  fence seq_cst
  %more = add i64 %turns, 1
  %patient = icmp slt i64 %more, {_WAITING}
  br i1 %patient, label %wait, label %yield
yield:
  call void @give_way()
  br label %wait
done:
  store atomic i64 0, ptr %busy.at seq_cst, align 8
  ret void
}}
declare void @give_way()
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
"""

# A helper counts itself in before it looks for the job, so the job cannot end while it looks.
_HELP = f"""{_TYPES}{_WORK}
define internal double @help(ptr %team) {{
entry:
{_TEAM}
  br label %watch
watch:
  %seen = phi i64 [-1, %entry], [%serial, %leave], [%seen, %idle]
  %turns = phi i64 [0, %entry], [0, %leave], [%more, %idle]
  %serial = load atomic i64, ptr %serial.at seq_cst, align 8
  %same = icmp eq i64 %serial, %seen
  br i1 %same, label %idle, label %enter
enter:
  %before = atomicrmw add ptr %inside.at, i64 1 seq_cst
  %shared = load atomic ptr, ptr %posted.at seq_cst, align 8
  %over = icmp eq ptr %shared, null
  br i1 %over, label %leave, label %work
work:
  call void @take_part(ptr %shared)
  br label %leave
leave:
  %after = atomicrmw sub ptr %inside.at, i64 1 seq_cst
  br label %watch
idle:
  call void @give_way()
  %more = add i64 %turns, 1
  %patient = icmp slt i64 %more, {_WATCHING}
  br i1 %patient, label %watch, label %done
done:
  ret double 0.0
}}
declare void @give_way()
"""


@cache
def _help() -> Callable[..., float]:
    source = "\n".join([_HELP, builtin.wrapper_source("help", 1), *builtin.DECLARATIONS])
    return builtin.builtin(engine_for(source, host()), "help")


class _Team:
    def __init__(self) -> None:
        self.record = np.zeros(4, np.int64)
        self._awake: list[None] = []  # an entry for each helper

    def wake(self, helpers: int) -> None:
        for _ in range(helpers - len(self._awake)):
            function = _help()
            self._awake.append(None)
            workers()[0].submit(self._serve, function)

    def _serve(self, function: Callable[..., float]) -> None:
        function(self.record)
        self._awake.pop()


@cache
def _team_of(process: int) -> _Team:
    """A forked process has lost its parent's helpers."""
    return _Team()


def threads_for(wanted: int) -> int:
    return max(1, min(wanted, workers()[1]))


def team(threads: int) -> np.ndarray:
    """What `share` takes, with helpers on their way."""
    if threads == 1:
        return _NO_TEAM
    found = _team_of(os.getpid())
    found.wake(threads - 1)
    return found.record
