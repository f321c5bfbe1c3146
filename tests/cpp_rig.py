"""Runs small AscendC programs, whose host code passes its kernel two files as device memory."""

from pathlib import Path

import numpy as np
import pytest

from ascdsl.bridge import run_source
from ascdsl_backends.settings import Settings
from ascdsl_isa.diagnostics import KernelError
from ascdsl_isa.machine.target import load_target

MAIN = """
uint8_t* Load(const char* path, size_t& size)
{
    std::ifstream file(path, std::ios::binary);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    uint8_t* memory;
    aclrtMalloc((void**)&memory, size = bytes.size(), ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(memory, size, bytes.data(), size, ACL_MEMCPY_HOST_TO_DEVICE);
    return memory;
}

int main(int argc, char** argv)
{
    size_t size;
    uint8_t* x = Load(argv[1], size);
    uint8_t* y = Load(argv[2], size);
    LAUNCH;
    std::string result(size, 0);
    aclrtMemcpy(result.data(), size, y, size, ACL_MEMCPY_DEVICE_TO_HOST);
    std::ofstream(argv[2], std::ios::binary) << result;
}
"""


def kernel(body, dtype="float", kind="__vector__"):
    """The body sees its pointers as `px` and `py`, and as the tensors `x` and `y`."""
    return f"""
__global__ {kind} void k(GM_ADDR px, GM_ADDR py)
{{
    GlobalTensor<{dtype}> x, y;
    x.SetGlobalBuffer((__gm__ {dtype}*)px);
    y.SetGlobalBuffer((__gm__ {dtype}*)py);
    InitSocState();
{body}
}}"""


class Rig:
    def __init__(self, folder: Path):
        self.file = folder / "kernel.asc"
        self.reports = []

    def run(self, code, x=None, y=None, *, launch="k<<<1>>>(x, y)", target="dav-2201", **options):
        """Returns `y` as the program leaves it."""
        main = MAIN.replace("LAUNCH", launch)
        self.file.write_text(f'#include "kernel_operator.h"\nusing namespace AscendC;{code}{main}')
        x, self._y = (np.zeros(256, np.float32) if each is None else each for each in (x, y))
        paths = [self.file.with_name(name) for name in ("x.bin", "y.bin")]
        x.tofile(paths[0])
        self._y.tofile(paths[1])
        given = {name: options.pop(name) for name in ("defines", "includes") if name in options}
        self.status = run_source(
            self.file,
            load_target(target),
            Settings(**options),
            self.reports.append,
            arguments=list(map(str, paths)),
            **given,
        )
        return self.result()

    def result(self):
        return np.fromfile(self.file.with_name("y.bin"), self._y.dtype).reshape(self._y.shape)

    def fault(self, *arguments, **options):
        with pytest.raises(KernelError) as caught:
            self.run(*arguments, **options)
        return caught.value.diagnostics[0]

    def marked(self, mark="// here"):
        """The numbers of the lines that end with the mark."""
        lines = self.file.read_text().splitlines()
        return {number for number, line in enumerate(lines, 1) if line.endswith(mark)}


def lines_of(finding):
    return {location.line for location in finding.locations}
