"""A sample of `wide` and `distributions` with AVX-512 switched off, since most laptops lack it."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import astuple

from benchmarks.timing import Result

# Each library reads its switch as it loads, so the timings have a process of their own.
SWITCHES = {
    # YNNPACK, which multiplies JAX's matrices, would use AVX-512 whatever XLA is told.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def sample() -> Iterator[Result]:
    import llvmlite.binding as llvm

    features = llvm.get_host_cpu_features()
    features.update({name: False for name in features if name.startswith("avx512")})
    llvm.get_host_cpu_features = lambda: features

    from benchmarks import distributions, wide

    yield from wide.gradients([(10**4, 20), (10**4, 100), (10**6, 5)])
    yield from wide.hessian(wide.Table(10**4, 100))
    yield from (distributions.against_jax(case, 10**4) for case in distributions.CASES)


def run() -> Iterator[Result]:
    command, environment = [sys.executable, "-m", __name__], os.environ | SWITCHES
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return (Result(*json.loads(line)) for line in done.stdout.splitlines())


if __name__ == "__main__":
    for result in sample():
        print(json.dumps(astuple(result)), flush=True)
