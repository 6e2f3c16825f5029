"""How the learner's kernels are compiled: as one unit each, however many small functions they are written in.

Left to itself, Numba optimises every function together with all that it calls and turns the result into machine code,
so code eight calls deep is compiled eight times. Here a *step* is only translated, and the *kernel* that Python calls
optimises all its steps once. If Numba renames the hooks that are overridden here, compiling is slow again but correct.

This more than halves the time to compile, and changes no result. With Numba 0.68.1 on two shared cores of an AMD EPYC,
`whytree compile` with an empty cache took 56 CPU seconds with this module, and 124 without. To measure it again, make
`kernel` call `compile_kernel`, and `step` call `register_jitable`, with `forceinline` for an inline step. Keep
`_nrt=False`.

Reference counting is off throughout: its atomic operations would dominate small nodes, and nothing here allocates.
"""

import gc
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, cast

from llvmlite.binding import Linkage
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager
from numba.extending import overload, register_jitable

from whytree.core.kit.jit import Function, compile_kernel

# Numba's own list, less what kernels do not use: closures, `with`, array expressions, literals and raising.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
_OBJECTS_A_COLLECTION = 200_000  # at Python's 700, a sixth of the time goes into collections that free little


class _StepLibrary(JITCodeLibrary):
    """Holds a step's translated code, and leaves optimising and machine code to the kernels that call it."""

    inlining = "noinline"

    @property
    def codegen(self) -> Any:
        """Once finished, a step has no machine code in which to note its Python environment."""
        return SimpleNamespace(set_env=lambda name, env: None) if self._finalized else super().codegen

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.external and not function.is_declaration:
                function.add_function_attribute(self.inlining)

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InlineStepLibrary(_StepLibrary):
    """Holds a step that is always pasted into its callers.

    Under Numba's `forceinline`, a step would be translated again for callers that lack it.
    """

    inlining = "alwaysinline"


class _KernelLibrary(JITCodeLibrary):
    """Holds a kernel with all its steps, and optimises them once."""

    def _optimize_final_module(self) -> None:
        # Steps are private to the kernel, so LLVM may drop the arguments that they do not use.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


def _options(library: type) -> dict[str, Any]:
    """The options that have Numba compile a function with `_PASSES`, into a library of this class."""

    class Pipeline(CompilerBase):
        def define_pipelines(self) -> list[PassManager]:
            passes = PassManager("kernel")
            for each in _PASSES:
                passes.add_pass(each)
            passes.finalize()
            return [passes]

        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            usual = gc.get_threshold()
            gc.set_threshold(usual[0] and _OBJECTS_A_COLLECTION)
            try:
                return super().compile_extra(function)
            finally:
                gc.set_threshold(*usual)

    return {"pipeline_class": Pipeline, "_nrt": False, "no_cfunc_wrapper": True}


_STEP = _options(_StepLibrary) | {"error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Mark a function that Python calls. It is compiled, cached on disk, and runs without the GIL."""
    return compile_kernel(function, **_options(_KernelLibrary))


def step(function: Function) -> Function:
    """Mark a function that kernels call. From Python it runs uncompiled."""
    return cast(Function, register_jitable(**_STEP)(function))


def inline_step(function: Function) -> Function:
    """Mark a step that is pasted into its callers."""
    return cast(Function, register_jitable(**_STEP | _options(_InlineStepLibrary))(function))


def step_by_type(steps: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """Make a step that calls one of `steps`, by the class of its first argument. Only that one is compiled."""

    def chosen(first: Any, *others: Any) -> Any:
        return steps[type(first)](first, *others)

    overload(chosen, jit_options=_STEP, strict=False)(lambda first, *others: steps[first.instance_class])
    return chosen
