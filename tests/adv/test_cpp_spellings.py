"""What C++ spells in its own way: constants, patterns, layouts and overloads that look alike."""

import numpy as np

from ascdsl import adv
from cpp_rig import Rig, kernel

CODE = """
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 16384);
    LocalTensor<float> ub = buffer.Get<float>(), out = ub[1024], rest;
    DataCopy(ub, x, 256), DataCopy(out, y, 512), PipeBarrier<PIPE_ALL>();
    const uint32_t shape[] = {8, 32};
    ReduceMax<float, Pattern::Reduce::RA>(out, ub, shape, true);
    PopStackBuffer<float, TPosition::LCM>(rest);
    out.SetValue(32, rest.GetSize());
    Sort<float, true>(out[64], ub, ub.ReinterpretCast<uint32_t>(), ub[2048], 1);
    Sort<float, false>(out[128], ub, 32);
    static constexpr TransDataConfig config{DataFormat::NCDHW, DataFormat::NDC1HWC0};
    Layout plain = MakeLayout(MakeShape(1, 16, 1, 4, 4), MakeStride());
    Layout blocked = MakeLayout(MakeShape(1, 1, 1, 4, 4, 16), MakeStride());
    TransDataParams<decltype(plain), decltype(blocked)> layouts{plain, blocked};
    TransData<config>(out[256].ReinterpretCast<half>(), ub.ReinterpretCast<half>(), layouts);
    AscendQuant<float>(out[384].ReinterpretCast<int8_t>(), ub, 0.25f, 0.0f, 32);
    PipeBarrier<PIPE_ALL>(), DataCopy(y, out, 512);"""


def test_calls_that_differ_from_pythons(tmp_path):
    names = [name for name in adv.__all__ if name.startswith("DROPOUT_MODE")]
    same = "".join(f"static_assert({name} == {getattr(adv, name)});" for name in names)
    x = np.random.default_rng(0).permutation(256).astype(np.float32)
    y = Rig(tmp_path).run(kernel(same + CODE), x, np.zeros(512, np.float32))
    assert np.array_equal(y[:32], x.reshape(8, 32).max(axis=0))
    assert y[32] == ((192 - 16) * 1024 - 128) / 4
    assert np.array_equal(y[64:128:2], np.sort(x[:32])[::-1])
    assert np.array_equal(y[128:160], np.sort(x[:32]))
    assert np.array_equal(y[256:384].view("u2"), x[:128].view("u2").reshape(16, 16).T.ravel())
    assert np.array_equal(y[384:392].view(np.int8), np.rint(x[:32] / 4))
