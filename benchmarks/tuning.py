"""How long a search takes, and what it finds in modelled time.

python benchmarks/tuning.py [speed] [vendor] [language-models]
"""

import sys
import time
from pathlib import Path

import click
import numpy as np

import ascdsl as asc

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "samples"))

import matmul

LANGUAGE_MODEL_SHAPES = {  # M, N, K, with the weights stored as [N, K]
    "decode, 7B attention output": (1, 4096, 4096),
    "decode, 7B MLP up": (8, 11008, 4096),
    "decode, 8B MLP down": (16, 4096, 14336),
    "decode, 8B fused QKV": (32, 6144, 4096),
    "decode, 7B vocabulary": (64, 32000, 4096),
    "decode, expert up": (128, 2048, 7168),
    "prefill, 0.5B MLP up": (512, 4864, 896),
    "prefill, 8B key projection": (1000, 1024, 4096),
    "prefill, 7B attention output": (2048, 4096, 4096),
    "prefill, GPT-2 MLP down": (4096, 768, 3072),
}


def sample_trial(size):
    def trial(base, grid_m, scenario=1, l1_buffers=2, **steps):
        a, b = np.zeros((2, size, size), np.float16)
        sizes = dict(zip(("base_m", "base_n", "base_k"), base, strict=True)) | steps
        grid = grid_m, asc.get_target().cube_cores // grid_m
        tiling = matmul.make_tiling(size, size, size, scenario=scenario, grid=grid, **sizes)
        return matmul.run(a, b, tiling, matmul.Pipeline(l1_buffers=l1_buffers))[1]

    return trial


def speed():
    bases = [(128, 256, 64), (256, 128, 64), (128, 128, 64), (128, 128, 128), (128, 256, 32)]
    space = {"base": bases, "grid_m": [2, 3, 4, 6, 8], "step_ka": [2, 4], "step_kb": [2, 4]}
    start = time.perf_counter()
    result = asc.tune(sample_trial(2048), space, store=False)
    legal = sum(trial.task_us is not None for trial in result.trials)
    seconds = time.perf_counter() - start
    print(
        f"{len(result.trials)} candidates at 2048-cubed, {legal} legal: {seconds:.1f} s (target 60)"
    )


def vendor():
    trial = sample_trial(8192)
    by_hand = {"base": (128, 256, 64), "grid_m": 4, "step_ka": 8, "step_kb": 4}
    with asc.options(numerics=False):
        hand_us = min(trial(**by_hand, scenario=scenario).task_us for scenario in (1, 2))
    space = {
        "base": [(128, 256, 64), (256, 128, 64)],
        "grid_m": [2, 3, 4, 6, 8],
        "scenario": [1, 2],
        "step_ka": [4, 8],
        "step_kb": [4, 8],
    }
    result = asc.tune(trial, space, store=False)
    print(result.table(5))
    gain = 1 - result.trials[0].task_us / hand_us
    print(
        f"The vendor's better scenario models {hand_us:.0f} us: a gain of {gain:.1%} (target 5 %)"
    )


def tuned_against_swat(m, n, k):
    engine = asc.blaze.MatmulTilingSwat(trans_b=True)
    engine.set_problem_size(m, n, k)
    swat, cores = engine.do_tiling(), asc.get_target().cube_cores

    def launch(tiling):
        a, b = np.zeros((m, k), np.float16), np.zeros((n, k), np.float16)
        return asc.blaze.matmul(a, b, trans_b=True, tiling=tiling)[1]

    def trial(base_m, base_n, base_k, steps):
        tiling = swat.replace(base_k=base_k, k_l1=steps * base_k, l0c_db=1)
        if (base_m, base_n) != (swat.base_m, swat.base_n):  # its tail rules suit only its own block
            tiles = asc.ceildiv(m, base_m) * asc.ceildiv(n, base_n)
            tiling = asc.blaze.MatmulTilingData(
                m=m,
                n=n,
                k=k,
                base_k=base_k,
                k_l1=steps * base_k,
                base_m=base_m,
                m_l1=base_m,
                base_n=base_n,
                n_l1=base_n,
                used_core_num=min(cores, tiles),
                l1_buffer_num=2,
            )
        return launch(tiling)

    space = {
        "base_m": {swat.base_m, *(each for each in (64, 128, 256) if each < m)},
        "base_n": {swat.base_n, 64, 128, 192, 256},
        "base_k": [32, 64, 128, 256],
        "steps": [1, 2, 4, 8],
    }
    with asc.options(numerics=False):
        swat_us = launch(swat).task_us
    return swat, swat_us, asc.tune(trial, space, budget=320, store=False).trials[0]


def language_models():
    print("| Layer | M x N x K | Swat block | us | Tuned block | us | Gain |")
    print("|---|---|---|---|---|---|---|")
    for layer, shape in LANGUAGE_MODEL_SHAPES.items():
        swat, swat_us, best = tuned_against_swat(*shape)
        blocks = [
            "{} x {} x {}, {} steps".format(*block)
            for block in (
                (swat.base_m, swat.base_n, swat.base_k, swat.k_l1 // swat.base_k),
                best.config.values(),
            )
        ]
        cells = layer, "{} x {} x {}".format(*shape), blocks[0], f"{swat_us:.1f}", blocks[1]
        gain = 1 - best.task_us / swat_us
        print("|", " | ".join([*cells, f"{best.task_us:.1f}", f"{gain:.1%}"]), "|", flush=True)


PARTS = {"speed": speed, "vendor": vendor, "language-models": language_models}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
