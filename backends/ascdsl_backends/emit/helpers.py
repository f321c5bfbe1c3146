"""Python's arithmetic, for the cases where C++'s operators differ. A file gets those it uses."""

from __future__ import annotations

from collections.abc import Collection
from importlib import resources

OF_KERNELS, OF_VECTOR_FUNCTIONS = "arithmetic", "arithmetic::vf"
"""The namespaces. A kernel and a vector function cannot share a callee."""
_QUALIFIERS = {OF_KERNELS: "__aicore__", OF_VECTOR_FUNCTIONS: "__simd_callee__"}

_INTEGERS = "int64_t {}(int64_t a, int64_t b)"
_FLOATS = "float {}(float a, float b)"

# Each comes after any that it calls.
_HELPERS = {
    "FloorDiv": (_INTEGERS, "return a / b - (a % b != 0 && (a < 0) != (b < 0));"),
    "Mod": (_INTEGERS, "return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;"),
    "Min": (_INTEGERS, "return b < a ? b : a;"),
    "Max": (_INTEGERS, "return b > a ? b : a;"),
    "ShiftRight": (_INTEGERS, "return a >> (b < 63 ? b : 63);"),
    "Pow": (_INTEGERS, "int64_t r = 1; for (; b > 0; --b) { r *= a; } return r;"),
    "Abs": ("int64_t {}(int64_t a)", "return a < 0 ? -a : a;"),
    "Index": (_INTEGERS, "return a < 0 ? a + b : a;"),
    "FloorDivFloat": (_FLOATS, "float q = a / b, t = float(int64_t(q)); return t > q ? t - 1 : t;"),
    "ModFloat": (_FLOATS, "return a - FloorDivFloat(a, b) * b;"),
    "MinFloat": (_FLOATS, "return b < a ? b : a;"),
    "MaxFloat": (_FLOATS, "return b > a ? b : a;"),
    "PowFloat": (
        "float {}(float a, int64_t b)",
        "float r = 1; for (int64_t i = Abs(b); i > 0; --i) { r *= a; } return b < 0 ? 1 / r : r;",
    ),
    "AbsFloat": ("float {}(float a)", "return a <= 0 ? 0 - a : a;"),
}

_WITHOUT_BRANCHES = {
    "FloorDiv": "return a / b - ((a % b != 0) & ((a < 0) != (b < 0)));",
    "Mod": "return a % b + b * ((a % b != 0) & ((a < 0) != (b < 0)));",
    "Min": "return a * (a <= b) + b * (b < a);",
    "Max": "return a * (a >= b) + b * (b > a);",
    "ShiftRight": "return a >> (b * (b < 63) + 63 * (b >= 63));",
    "Abs": "return a * (1 - 2 * (a < 0));",
    "Index": "return a + b * (a < 0);",
    "FloorDivFloat": "float q = a / b, t = float(int64_t(q)); return t - float(t > q);",
    "AbsFloat": "return a * float(1 - 2 * (a < 0)) + 0.0f;",
}
"""A branch keeps the hardware from running a vector function's loop itself."""

_GLOBAL_AT = """\
template <typename T>
__aicore__ inline AscendC::GlobalTensor<T> GlobalAt(__gm__ T* address, bool bypassL2)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    if (bypassL2) {
        tensor.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
    }
    return tensor;
}"""


def helper_namespace(namespace: str, used: Collection[str]) -> str:
    called = {name for name in _HELPERS for user in used if f" {name}(" in _body(user)}
    special = _WITHOUT_BRANCHES if namespace == OF_VECTOR_FUNCTIONS else {}
    definitions = [
        f"{_QUALIFIERS[namespace]} inline {signature.format(name)} {{ {special.get(name, body)} }}"
        for name, (signature, body) in _HELPERS.items()
        if name in used or name in called
    ] + [_GLOBAL_AT] * ("GlobalAt" in used)
    if "Double" in used:
        definitions.append(template("soft_double.h.in").rstrip("\n"))
    return "\n".join([f"namespace {namespace} {{", *definitions, "}"]) if definitions else ""


def template(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _body(name: str) -> str:
    return _HELPERS[name][1] if name in _HELPERS else ""
