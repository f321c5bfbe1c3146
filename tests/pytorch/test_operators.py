"""`asc.torch_op`."""

import pytest

import ascdsl as asc
from ascdsl.pytorch.schema import Schema
from operator_kernels import Tiling, in_float32, in_half_with_bias, scale


@asc.jit
def either(a: asc.GlobalAddress, b: asc.GlobalAddress, blocks: int, BOTH: asc.ConstExpr[bool] = 0):
    asc.init_soc_state()
    asc.GlobalTensor(a).set_value(0, asc.GlobalTensor(b).get_value(0) + blocks)
    if BOTH:
        asc.GlobalTensor(b).set_value(0, 0)
    asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, asc.GlobalTensor(a))


def test_the_schema_follows_the_signature_and_the_stores():
    assert Schema.of(scale, "a::b", {}).text == (
        "(Tensor x, Tensor(a1!) y, float[] tiling, Tensor? bias=None, float offset=0.0, "
        "int TILE=64, *, SymInt blocks) -> ()"
    )
    assert Schema.of(either, "a::b", {"BOTH": True}).text == (
        "(Tensor(a0!) a, Tensor(a1!) b, SymInt blocks, bool BOTH=False, *, SymInt blocks_) -> ()"
    )


def test_a_kernel_for_the_other_chip_may_call_its_tensor_self():
    @asc.jit
    def kernel(self: asc.GlobalAddress):
        assert asc.get_target().arch == 3510
        asc.GlobalTensor(self).set_value(0, 1)

    assert Schema.of(kernel, "a::b", {}).text.startswith("(Tensor(a0!) self, *")


def test_a_default_that_a_schema_cannot_have_is_left_out():
    @asc.jit
    def kernel(y: asc.GlobalAddress, low: float = float("-inf"), n: int = 1, *, m: int, k: int = 2):
        asc.GlobalTensor(y).set_value(n + m + k, low)

    assert Schema.of(kernel, "a::b", {}).text == (
        "(Tensor(a0!) y, float low, SymInt n, SymInt m, SymInt k=2, *, SymInt blocks) -> ()"
    )


def test_an_integer_is_not_rounded_to_go_with_floats():
    class Random(asc.Struct):
        seed = asc.Field(dtype=asc.int64)
        rate = asc.Field(dtype=asc.float32)

    assert asc.struct_values(Random(seed=2**53, rate=0.5)) == [2**53, 0.5]
    with pytest.raises(ValueError, match="seed is 9007199254740993"):
        asc.struct_values(Random(seed=2**53 + 1, rate=0.5))


def test_a_pointer_that_passes_through_memory_counts_as_written():
    from ascdsl_isa.program.traversal import written_parameters
    from matmul_leakyrelu import matmul_leakyrelu as kernel
    from sample_launches import launch_of

    assert {"c", "workspace"} <= written_parameters(launch_of(kernel.name, "dav-2201").program)


@pytest.mark.parametrize(
    ("name", "defines", "text"),
    [
        ("scale", {}, 'the form "namespace::name"'),
        ("a::b", {"TILES": 1}, "has no parameter TILES.*TILE"),
    ],
)
def test_a_wrong_definition_is_named(name, defines, text):
    with pytest.raises((TypeError, ValueError), match=text):
        Schema.of(scale, name, defines)


def test_a_parameter_without_a_type_is_named():
    @asc.jit
    def kernel(x, n):
        asc.GlobalTensor(x).set_value(0, n)

    with pytest.raises(TypeError, match="what argument n of kernel is"):
        Schema.of(kernel, "a::b", {"x": asc.int32})
    assert Schema.of(kernel, "a::b", {"x": asc.int32, "n": int}).text.startswith(
        "(Tensor(a0!) x, SymInt n,"
    )


def test_the_operator_runs_and_passes_opcheck(torch):
    operator = asc.torch_op(scale, "tests::scale", outputs=["y"])
    call = in_half_with_bias()
    call["tiling"] = asc.struct_values(Tiling(128, 0.5))
    operator(**call)
    assert torch.equal(call["y"], call["x"] * 0.5 + call["bias"])
    call = in_float32()
    torch.library.opcheck(operator, (call.pop("x"), call.pop("y")), call)


def test_it_works_under_torch_compile(torch):
    asc.torch_op(scale, "tests::compiled")

    def model(x):
        y = torch.empty_like(x)
        torch.ops.tests.compiled(x + 1, y, [128.0, 3.0], blocks=x.numel() // 64)
        return y - 1

    compiled, x = torch.compile(model, backend="aot_eager", fullgraph=True), torch.arange(128.0)
    assert torch.equal(compiled(x), 3 * x + 2)


def test_faults_reach_the_caller(torch):
    operator = asc.torch_op(scale, "tests::faulty", outputs=["y"])
    x, y = torch.ones(2, 16, 16)
    with pytest.raises(asc.KernelError, match="uninitialized"):
        operator(x, y, [128, 1], blocks=1)
    with pytest.raises(ValueError, match=r"argument x .* transposed"):
        operator(x.T, y, [256, 1], blocks=1)
    with pytest.raises(ValueError, match="has 1 values, but a Tiling has 2"):
        operator(x, y, [256], blocks=1)


def test_a_write_that_is_not_declared_is_refused(torch):
    operator, a, b = asc.torch_op(either, "tests::either"), torch.zeros(16), torch.ones(16)
    operator(a, b, 2, blocks_=1)
    assert a[0] == 3
    with pytest.raises(asc.KernelError, match="mutates="):
        operator(a, b, 2, True, blocks_=1)
    asc.torch_op(either, "tests::either", mutates=["a", "b"])(a, b, 2, True, blocks_=1)
    assert b[0] == 0


def test_the_cpu_joins_an_operator_that_an_extension_has_defined(torch):
    library = torch.library.Library("tests", "FRAGMENT")
    library.define("loaded" + Schema.of(scale, "tests::loaded", {}).text)
    for _ in range(2):
        asc.torch_op(scale, "tests::loaded")(**(call := in_float32()))
        assert torch.equal(call["y"], 2 * call["x"] + 1)
    with pytest.raises(ValueError, match="is already defined as"):
        asc.torch_op(either, "tests::loaded")
