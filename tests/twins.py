"""Launches a Python kernel, or the C++ kernel of the same name, with the same arguments."""

import re
import shutil

import numpy as np
import pytest

from ascdsl.bridge import run_source
from ascdsl.runtime.settings import current_options

HOST = """
struct Argument {
    char* pointer = nullptr;
    size_t size = 0;
    int64_t number = 0;
    template <class T> operator T*() const { return (T*)pointer; }
    operator int() const { return number; }
};

int main(int argc, char** argv)
{
    const std::string name = argv[1];
    const int blocks = atoi(argv[2]);
    Argument a[16];
    for (int at = 3; at < argc; ++at) {
        Argument& each = a[at - 3];
        std::ifstream file(argv[at], std::ios::binary);
        const std::string bytes(std::istreambuf_iterator<char>(file), {});
        if ((each.size = bytes.size())) {
            aclrtMalloc((void**)&each.pointer, each.size, ACL_MEM_MALLOC_HUGE_FIRST);
            aclrtMemcpy(each.pointer, each.size, bytes.data(), each.size,
                        ACL_MEMCPY_HOST_TO_DEVICE);
        }
        each.number = atol(argv[at]);
    }
LAUNCHES
    for (int at = 3; at < argc; ++at) {
        if (std::string bytes(a[at - 3].size, 0); const size_t size = bytes.size()) {
            aclrtMemcpy(bytes.data(), size, a[at - 3].pointer, size, ACL_MEMCPY_DEVICE_TO_HOST);
            std::ofstream(argv[at], std::ios::binary) << bytes;
        }
    }
}
"""


def in_python(kernel, *arguments, blocks=1):
    return kernel[blocks](*arguments)


class CppTwins:
    """All the kernels of one file. It is built once for each target."""

    def __init__(self, file, folder):
        if not (shutil.which("g++") or shutil.which("clang++")):
            pytest.skip("needs a C++ compiler")
        self._folder = folder
        launches = ""
        for name, given in re.findall(r"^__global__ .* void (\w+)\((.*)\)", file.read_text(), re.M):
            passed = ", ".join(f"a[{at}]" for at in range(given.count(",") + 1))
            launches += f'    if (name == "{name}") {name}<<<blocks>>>({passed});\n'
        self._main = folder / "main.asc"
        self._main.write_text(f'#include "{file}"\n{HOST.replace("LAUNCHES", launches)}')

    def __call__(self, kernel, *arguments, blocks=1):
        arrays = {
            self._folder / f"{at}.bin": each
            for at, each in enumerate(arguments)
            if isinstance(each, np.ndarray)
        }
        for path, array in arrays.items():
            array.tofile(path)
        paths = iter(arrays)
        words = [next(paths) if isinstance(each, np.ndarray) else int(each) for each in arguments]
        words = map(str, [getattr(kernel, "__name__", kernel), blocks, *words])
        options, reports = current_options(), []
        run_source(
            self._main, options.target, options.settings, reports.append, arguments=list(words)
        )
        for path, array in arrays.items():
            array[...] = np.fromfile(path, array.dtype).reshape(array.shape)
        (report,) = reports
        return report


def both_languages(file):
    """A fixture that gives the function that launches, once for each language."""

    @pytest.fixture(scope="session", params=["python", "c++"])
    def launch(request, tmp_path_factory):
        if request.param == "python":
            return in_python
        return CppTwins(file, tmp_path_factory.mktemp("twins"))

    return launch
