"""Swaps the RMSNorm of a small PyTorch model for a kernel, and checks that the model still agrees.

With CPU tensors the kernel runs on the simulator, with every check. On a card, build and load the
extension, and the same `KernelRMSNorm` runs there. This sample needs torch.

    python samples/pytorch/rmsnorm_model.py
    ascdsl compile samples/pytorch/rmsnorm_model.py --emit torch --example example -o rmsnorm
"""

import copy

import torch

import ascdsl as asc
from ascdsl import RoundMode, TPosition

HIDDEN, VECTOR_CORES = 256, 48


@asc.jit(insert_sync=True)
def rmsnorm(
    y: asc.GlobalAddress[asc.bfloat16],
    x: asc.GlobalAddress[asc.bfloat16],
    gamma: asc.GlobalAddress[asc.bfloat16],
    rows: int,
    epsilon: float,
    WIDTH: asc.ConstExpr[int],
):
    assert WIDTH % 16 == 0, f"a row of {WIDTH} elements is no multiple of 32 bytes"
    asc.init_soc_state()
    ub = asc.LocalMemAllocator()
    loaded, result = (ub.alloc(TPosition.VECIN, asc.bfloat16, WIDTH) for _ in asc.static_range(2))
    weights, row, work = (
        ub.alloc(TPosition.VECCALC, asc.float32, WIDTH) for _ in asc.static_range(3)
    )
    rms = ub.alloc(TPosition.VECCALC, asc.float32, 8)

    asc.data_copy(loaded, asc.GlobalTensor(gamma), WIDTH)
    asc.cast(weights, loaded, RoundMode.CAST_NONE, WIDTH)
    for index in range(asc.get_block_idx(), rows, asc.get_block_num()):
        asc.data_copy(loaded, asc.GlobalTensor(x + index * WIDTH), WIDTH)
        asc.cast(row, loaded, RoundMode.CAST_NONE, WIDTH)
        asc.mul(work, row, row, WIDTH)
        asc.reduce_sum(rms, work, work, WIDTH)
        asc.muls(rms, rms, 1 / WIDTH, 1)
        asc.adds(rms, rms, epsilon, 1)
        asc.sqrt(rms, rms, 1)
        asc.by_row(asc.div, row, row, rms, 1, WIDTH, temp_buffer=work)
        asc.mul(row, row, weights, WIDTH)
        asc.cast(result, row, RoundMode.CAST_RINT, WIDTH)
        asc.data_copy(asc.GlobalTensor(y + index * WIDTH), result, WIDTH)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


asc.torch_op(rmsnorm, "demo::rmsnorm", outputs=["y"])


def arguments(x, weight, epsilon):
    """Sizes the result and chooses the blocks, for the simulator and for the card alike."""
    x = x.contiguous()
    rows = x.numel() // x.shape[-1]
    return {
        "y": torch.empty_like(x),
        "x": x,
        "gamma": weight,
        "rows": rows,
        "epsilon": epsilon,
        "WIDTH": x.shape[-1],
        "blocks": min(rows, VECTOR_CORES),
    }


class KernelRMSNorm(torch.nn.Module):
    def __init__(self, original):
        super().__init__()
        self.weight, self.eps = original.weight, original.eps

    def forward(self, x):
        call = arguments(x, self.weight, self.eps)
        torch.ops.demo.rmsnorm(**call)
        return call["y"]


def example():
    """What the extension is built for, and what its test runs on the card."""
    x, weight = (torch.randn(shape, dtype=torch.bfloat16) for shape in ((70, HIDDEN), (HIDDEN,)))
    return arguments(x, weight, 1e-6)


def make_model():
    torch.manual_seed(0)
    layers = []
    for _ in range(2):
        norm = torch.nn.RMSNorm(HIDDEN, eps=1e-6)
        torch.nn.init.normal_(norm.weight, mean=1, std=0.2)
        layers += [norm, torch.nn.Linear(HIDDEN, HIDDEN), torch.nn.SiLU()]
    return torch.nn.Sequential(*layers).to(torch.bfloat16)


def with_kernel(model):
    swapped = copy.deepcopy(model)
    for index, layer in enumerate(swapped):
        if isinstance(layer, torch.nn.RMSNorm):
            swapped[index] = KernelRMSNorm(layer)
    return swapped


def main():
    model = make_model()
    tokens = torch.randn(4, 25, HIDDEN, dtype=torch.bfloat16)
    with torch.no_grad(), asc.Stream() as stream:
        got, want = with_kernel(model)(tokens), model(tokens)
    print(stream.report())
    torch.testing.assert_close(got, want, atol=2**-6, rtol=2**-6)
    print("The model gives the same result with the kernel.")


if __name__ == "__main__":
    main()
