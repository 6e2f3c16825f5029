"""How the learner's kernels are compiled: as one unit each, however many small functions they are written in.

Left to itself, Numba optimises every function together with all that it calls and turns the result into machine code,
so code eight calls deep is compiled eight times. Here a *step* is only translated, and the *kernel* that Python calls
optimises all its steps once. If Numba renames the hooks that are overridden here, compiling is slow again but correct.

Reference counting is off throughout: its atomic operations would dominate small nodes, and nothing here allocates.
"""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, cast

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload, register_jitable

from whytree.core.kit.jit import Function, compile_kernel


class _StepLibrary(JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        """Once finished, a step has no machine code in which to note its Python environment."""
        return SimpleNamespace(set_env=lambda name, env: None) if self._finalized else super().codegen

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            own = function.linkage == Linkage.external and not function.is_declaration
            if own and not any(b"alwaysinline" in attribute for attribute in function.attributes):
                function.add_function_attribute("noinline")

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Steps are private to the kernel, so LLVM may drop the arguments that they do not use.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


def _options(library: type) -> dict[str, Any]:
    class Pipeline(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return {"pipeline_class": Pipeline, "_nrt": False, "no_cfunc_wrapper": True}


# Unless told otherwise, a step inherits `forceinline` from its caller, and the whole learner becomes one function.
_STEP = {**_options(_StepLibrary), "error_model": "numpy", "forceinline": False}


def kernel(function: Function) -> Function:
    """A function that Python calls. It is cached on disk, and runs without the GIL."""
    return compile_kernel(function, **_options(_KernelLibrary))


def step(function: Function) -> Function:
    """A function that kernels call. From Python it runs uncompiled."""
    return cast(Function, register_jitable(**_STEP)(function))


def inline_step(function: Function) -> Function:
    """A step that is pasted into its callers."""
    return cast(Function, register_jitable(**_STEP | {"forceinline": True})(function))


def step_by_type(steps: Mapping[type, Callable[..., Any]]) -> Callable[..., Any]:
    """A step that is one of `steps`, by the named tuple class of its first argument. Only that one is compiled."""

    def chosen(first: Any, *others: Any) -> Any:
        return steps[type(first)](first, *others)

    overload(chosen, jit_options=_STEP, strict=False)(lambda first, *others: steps[first.instance_class])
    return chosen
