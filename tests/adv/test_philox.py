import numpy as np

import ascdsl as asc
from adv_rig import out, run
from ascdsl import adv
from cpp_rig import Rig, kernel

WORD = 0xFFFFFFFF


def philox(key, counter, rounds):
    """As in Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"."""
    a, b, c, d = (counter >> 32 * at & WORD for at in range(4))
    for step in range(rounds):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        k0, k1 = key[0] + step * 0x9E3779B9 & WORD, key[1] + step * 0xBB67AE85 & WORD
        a, b, c, d = second >> 32 ^ b ^ k0, second & WORD, first >> 32 ^ d ^ k1, first & WORD
    return a, b, c, d


def test_rows_whose_counter_carries():
    def body(y, *words):
        adv.philox_random(y, words[:2], words[2:], adv.PhiloxRandomParams(64, 3, 48))

    y, key, start = out((3, 48), np.uint32), (0xA4093822, 7), (5 << 96) + (1 << 96) - 20
    with asc.options(target="dav-3510"):
        run(body, y, *key, *(start >> 32 * at & WORD for at in range(4)))
    whole = np.reshape([philox(key, start + at, 7) for at in range(48)], (3, 64))
    assert np.array_equal(y, whole[:, :48])


def test_floats_from_cpp_follow_the_papers_known_answer(tmp_path):
    code = """
        LocalTensor<float> ub(TPosition::VECOUT, 0, 8);
        PhiloxRandom<10>(ub, {0, 0}, {0, 0, 0, 0}, 8);
        PipeBarrier<PIPE_ALL>();
        DataCopy(y, ub, 8);"""
    y = Rig(tmp_path).run(kernel(code), y=np.zeros(8, np.float32), target="dav-3510")
    words = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8, *philox((0, 0), 1, 10)])
    assert np.array_equal(y, (words & 0x7FFFFF) / 2**23)
