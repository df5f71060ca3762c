"""Share a job's segments among threads, in machine code.

To wake a thread takes as long as a gradient on 10⁵ numbers. So a helper watches for a fraction of a
millisecond after each job, and an optimiser's next call finds it awake. Once asleep, it is woken
only when enough work has come to repay that. The caller never waits for a helper to arrive:
whatever no helper has taken, it does itself.

`share(function, a, b, c, shares)` calls `function(a, b, c, thread, segment)` once for each segment.
Each thread begins with its own range, and goes through it forwards and backwards by turns, so it
starts on the rows that its cache still holds.

`merge(sums, segments, size, stride)` adds up the segments' own sums by halves, into those of the
first. So the result is the same whichever thread has taken a segment, and however many there are.
"""

import ctypes
import math
import os
import sys
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from symreg.kernels.compiled.builtin import imported
from symreg.kernels.compiled.processor import LINE, engine_for, host
from symreg.kernels.cores import workers

# Work is counted in operations on one number, of which a core does about 10⁵ in a microsecond.
_WORK_TO_HAND_OVER = 60_000
_WORK_IN_A_SEGMENT = 100_000  # at least
_WORK_TO_WAKE = 5_000_000
_MOST_THREADS = 64
# A thread waits in turns of a few nanoseconds, and now and then offers its core to any other.
_WATCHING, _BETWEEN_OFFERS = 50_000, 256  # turns of a helper
_WAITING = 10_000  # turns of the caller, before its first offer

if sys.platform == "win32":
    _GIVE_WAY = ctypes.windll.kernel32.SwitchToThread
else:
    _GIVE_WAY = ctypes.CDLL(None).sched_yield
llvm.add_symbol("give_way", ctypes.cast(_GIVE_WAY, ctypes.c_void_p).value)

# A helper's bed is its lock, which is null until it has been started, and whether it is asleep.
_STATE = f"""
%shared = type {{ ptr, ptr, ptr, ptr, i64, i64, ptr, i64 }}
%shares = type {{ i64, i64, i64 }}
%team = type {{ i64, ptr, i64, [{LINE} x i64], i64, i64, [{_MOST_THREADS} x {{ ptr, i64 }}] }}
@team = internal global %team zeroinitializer, align 64
define void @disband() {{
  store %team zeroinitializer, ptr @team
  ret void
}}
declare void @give_way()
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
"""
_THREADING = imported(
    "ptr @PyThread_allocate_lock()",
    "i32 @PyThread_acquire_lock(ptr, i32)",
    "void @PyThread_release_lock(ptr)",
    "i64 @PyThread_start_new_thread(ptr, ptr)",
)


def _fields(record: str, names: str) -> str:
    """A pointer to each field of the record that is named as its type is."""
    return "\n".join(
        f"  %{name}.at = getelementptr %{record[1:]}, ptr {record}, i32 0, i32 {k}"
        for k, name in enumerate(names.split())
    )


# Helpers watch the count of jobs so far, the job, and how many are in it. Callers alone need to
# know whether the team is in use, and how much work has come since it was last woken.
_TEAM = _fields("@team", "serial posted inside gap busy backlog beds")
_SHARED = _fields("%shared", "function a b c segments threads counters backwards")
_SHARES = _fields("%shares", "of.segments of.threads of.work")
_BED = """
  %lock.at = getelementptr { ptr, i64 }, ptr %beds.at, i64 %thread, i32 0
  %asleep.at = getelementptr { ptr, i64 }, ptr %beds.at, i64 %thread, i32 1
  %lock = load ptr, ptr %lock.at
"""

# Each range has a counter of the segments taken from it, on a line of the cache to itself.
_TAKE_PART = f"""
define internal i1 @take_part(ptr %shared, i64 %thread) {{
entry:
{_SHARED}
  %function = load ptr, ptr %function.at
  %a = load ptr, ptr %a.at
  %b = load ptr, ptr %b.at
  %c = load ptr, ptr %c.at
  %segments = load i64, ptr %segments.at
  %threads = load i64, ptr %threads.at
  %counters = load ptr, ptr %counters.at
  %backwards = load i1, ptr %backwards.at
  %wanted = icmp slt i64 %thread, %threads
  br i1 %wanted, label %range, label %done
range:
  %owner = phi i64 [%thread, %entry], [%other, %onward]
  %counter = getelementptr [{LINE} x i64], ptr %counters, i64 %owner
  %low = mul i64 %owner, %segments
  %high = add i64 %low, %segments
  %start = udiv i64 %low, %threads
  %stop = udiv i64 %high, %threads
  %last = sub i64 %stop, 1
  br label %take
take:
  %taken = atomicrmw add ptr %counter, i64 1 monotonic
  %up = add i64 %start, %taken
  %down = sub i64 %last, %taken
  %left = icmp slt i64 %up, %stop
  br i1 %left, label %call, label %onward
call:
  %segment = select i1 %backwards, i64 %down, i64 %up
  call void %function(ptr %a, ptr %b, ptr %c, i64 %thread, i64 %segment)
  br label %take
onward:
  %after = add i64 %owner, 1
  %other = urem i64 %after, %threads
  %round = icmp eq i64 %other, %thread
  br i1 %round, label %done, label %range
done:
  ret i1 %wanted
}}
"""

_SHARE = f"""
define void @share(ptr %function, ptr %a, ptr %b, ptr %c, ptr %shares) {{
entry:
{_SHARES}
  %segments = load i64, ptr %of.segments.at
  %threads = load i64, ptr %of.threads.at
  %amount = load i64, ptr %of.work.at
  %shared = alloca %shared, align 64
  %counters = alloca [{LINE} x i64], i64 %threads, align 64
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
  store i1 false, ptr %backwards.at
  %single = icmp eq i64 %threads, 1
  br i1 %single, label %alone, label %ask
ask:
  %busy = atomicrmw xchg ptr %busy.at, i64 1 seq_cst
  %free = icmp eq i64 %busy, 0
  br i1 %free, label %together, label %alone
alone:
  call i1 @take_part(ptr %shared, i64 0)
  ret void
together:
  %serial = load atomic i64, ptr %serial.at monotonic, align 8
  %odd = trunc i64 %serial to i1
  store i1 %odd, ptr %backwards.at
  %newer = add i64 %serial, 1
  store atomic ptr %shared, ptr %posted.at release, align 8
  store atomic i64 %newer, ptr %serial.at release, align 8
  %backlog = load i64, ptr %backlog.at
  %grown = add i64 %backlog, %amount
  %repaid = icmp sge i64 %grown, {_WORK_TO_WAKE}
  %kept = select i1 %repaid, i64 0, i64 %grown
  store i64 %kept, ptr %backlog.at
  br i1 %repaid, label %gather, label %work
gather:
  %thread = phi i64 [1, %together], [%next, %gather]
  call void @wake(i64 %thread)
  %next = add i64 %thread, 1
  %all = icmp eq i64 %next, %threads
  br i1 %all, label %work, label %gather
work:
  call i1 @take_part(ptr %shared, i64 0)
  store atomic ptr null, ptr %posted.at seq_cst, align 8
  br label %wait
wait:
  %turns = phi i64 [0, %work], [%more, %idle], [%more, %yield]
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
  store atomic i64 0, ptr %busy.at release, align 8
  ret void
}}
define internal void @wake(i64 %thread) {{
entry:
{_TEAM}
{_BED}
  %new = icmp eq ptr %lock, null
  br i1 %new, label %start, label %look
start:
  %made = call ptr @PyThread_allocate_lock()
  call i32 @PyThread_acquire_lock(ptr %made, i32 1)
  store ptr %made, ptr %lock.at
  %number = inttoptr i64 %thread to ptr
  call i64 @PyThread_start_new_thread(ptr @help, ptr %number)
  ret void
look:
  %asleep = atomicrmw xchg ptr %asleep.at, i64 0 seq_cst
  %awake = icmp eq i64 %asleep, 0
  br i1 %awake, label %done, label %rouse
rouse:
  call void @PyThread_release_lock(ptr %lock)
  br label %done
done:
  ret void
}}
"""

# A helper counts itself in before it looks for the job, so the job cannot end while it looks.
_HELP = f"""
define internal void @help(ptr %number) {{
entry:
  %thread = ptrtoint ptr %number to i64
{_TEAM}
{_BED}
  br label %watch
watch:
  %seen = phi i64 [-1, %entry], [%serial, %leave], [%seen, %tire], [%seen, %sleep]
  %turns = phi i64 [0, %entry], [%since, %leave], [%more, %tire], [0, %sleep]
  %serial = load atomic i64, ptr %serial.at seq_cst, align 8
  %same = icmp eq i64 %serial, %seen
  br i1 %same, label %idle, label %enter
enter:
  atomicrmw add ptr %inside.at, i64 1 seq_cst
  %shared = load atomic ptr, ptr %posted.at seq_cst, align 8
  %over = icmp eq ptr %shared, null
  br i1 %over, label %leave, label %work
work:
  %wanted = call i1 @take_part(ptr %shared, i64 %thread)
  %anew = select i1 %wanted, i64 0, i64 %turns
  br label %leave
leave:
  %since = phi i64 [%turns, %enter], [%anew, %work]
  atomicrmw sub ptr %inside.at, i64 1 seq_cst
  br label %watch
idle:
  fence seq_cst
  %more = add i64 %turns, 1
  %since.offer = urem i64 %more, {_BETWEEN_OFFERS}
  %due = icmp eq i64 %since.offer, 0
  br i1 %due, label %yield, label %tire
yield:
  call void @give_way()
  br label %tire
tire:
  %patient = icmp slt i64 %more, {_WATCHING}
  br i1 %patient, label %watch, label %sleep
sleep:
  store atomic i64 1, ptr %asleep.at seq_cst, align 8
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %watch
}}
"""

# The size is a whole number of lines of the cache.
_MERGE = f"""
define void @merge(ptr %sums, i64 %segments, i64 %size, i64 %stride) {{
entry:
  br label %halve
halve:
  %count = phi i64 [%segments, %entry], [%kept, %onward]
  %moved = lshr i64 %count, 1
  %kept = sub i64 %count, %moved
  %numbers = mul i64 %moved, %stride
  %offset = mul i64 %kept, %stride
  %none = icmp eq i64 %numbers, 0
  br i1 %none, label %done, label %segment
segment:
  %start = phi i64 [0, %halve], [%later, %onward]
  %stop = add i64 %start, %size
  br label %add
add:
  %k = phi i64 [%start, %segment], [%next, %add]
  %to = getelementptr double, ptr %sums, i64 %k
  %from = getelementptr double, ptr %to, i64 %offset
  %a = load <{LINE} x double>, ptr %to, align 8
  %b = load <{LINE} x double>, ptr %from, align 8
  %total = fadd <{LINE} x double> %a, %b
  store <{LINE} x double> %total, ptr %to, align 8
  %next = add i64 %k, {LINE}
  %more = icmp slt i64 %next, %stop
  br i1 %more, label %add, label %onward
onward:
  %later = add i64 %start, %stride
  %left = icmp slt i64 %later, %numbers
  br i1 %left, label %segment, label %halve
done:
  ret void
}}
"""


@cache
def team_declarations() -> tuple[str, ...]:
    """What lets another module call `share` and `merge`, which are compiled just once."""
    source = "\n".join([_STATE, _TAKE_PART, _SHARE, _HELP, _MERGE, *_THREADING])
    engine = engine_for(source, host())
    for name in ("share", "merge"):
        llvm.add_symbol(f"symreg.{name}", engine.get_function_address(name))
    if hasattr(os, "register_at_fork"):  # a forked process has lost its parent's helpers
        disband = ctypes.CFUNCTYPE(None)(engine.get_function_address("disband"))
        os.register_at_fork(after_in_child=disband)
    engine.detach()  # it is never freed, since a helper may still be watching as Python ends
    return (
        "declare void @symreg.share(ptr, ptr, ptr, ptr, ptr)",
        "declare void @symreg.merge(ptr, i64, i64, i64)",
    )


class Shares(NamedTuple):
    """How a job is divided, as `share` reads it."""

    segments: int
    threads: int
    work: int


def segments_for(work: int, most: int) -> int:
    """A power of two, so that the usual counts of cores get equal shares."""
    wanted = min(work // _WORK_IN_A_SEGMENT, most) if _threads_repaid(work) > 1 else 1
    return 1 << max(wanted.bit_length() - 1, 0)


def shares_of(work: int, segments: int) -> Shares:
    threads = min(_threads_repaid(work), segments, workers()[1], _MOST_THREADS)
    return Shares(segments, max(threads, 1), work)


def _threads_repaid(work: int) -> int:
    """The k at which work/k + k·(the cost of a thread) is least."""
    return math.isqrt(work // _WORK_TO_HAND_OVER)
