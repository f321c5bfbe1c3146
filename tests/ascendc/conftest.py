import shutil

import pytest

from cpp_rig import Rig


@pytest.fixture
def rig(tmp_path):
    if not (shutil.which("g++") or shutil.which("clang++")):
        pytest.skip("needs a C++ compiler")
    return Rig(tmp_path)
