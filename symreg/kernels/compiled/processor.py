"""This processor's vector registers, and machine code for it."""

from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm


class Processor(NamedTuple):
    features: str
    lanes: int  # of float64 in a register
    registers: int


@cache
def host() -> Processor:
    features = llvm.get_host_cpu_features()
    return Processor(features.flatten(), *((8, 32) if features.get("avx512f") else (4, 16)))


def engine_for(source: str, processor: Processor) -> llvm.ExecutionEngine:
    """A module in LLVM's language, compiled and loaded."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=processor.features, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), target)
    engine.finalize_object()
    return engine
