"""Work that a stream captures runs when its graph is executed, and not before."""

import json

import numpy as np

from cpp_rig import kernel

INCREMENT = """
    LocalTensor<float> tile(TPosition::VECIN, 0, 8);
    DataCopy(tile, x, 8);
    PipeBarrier<PIPE_ALL>();
    Adds(tile, tile, 1.0f, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, tile, 8);"""
HOST = """
    aclrtStream first, second, other;
    aclrtEvent fork;
    aclmdlRI graph;
    for (aclrtStream* each : {&first, &second, &other}) aclrtCreateStream(each);
    aclrtCreateEvent(&fork);
    aclmdlRICaptureBegin(first, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    k<<<1, nullptr, first>>>(x, y);
    aclrtRecordEvent(fork, first);
    aclrtStreamWaitEvent(second, fork);
    aclrtMemcpyAsync(x, 32, y, 32, ACL_MEMCPY_DEVICE_TO_DEVICE, second);
    k<<<1, nullptr, other>>>(x, y + 32);
    if (aclrtSynchronizeStream(second) == ACL_SUCCESS) return 3;
    aclmdlRICaptureEnd(first, &graph);
    aclmdlRIDebugJsonPrint(graph, "graph.json", 0);
    for (int round = 0; round < 3; ++round) aclmdlRIExecuteAsync(graph, first);
    k<<<1, nullptr, second>>>(x, y + 64)"""


def test_a_graph_of_two_streams(rig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = rig.run(kernel(INCREMENT), np.zeros(8, np.float32), np.zeros(24, np.float32), launch=HOST)
    assert y.tolist() == [3] * 8 + [1] * 8 + [4] * 8
    assert len(rig.reports) == 5
    tasks = json.loads((tmp_path / "graph.json").read_text())
    assert [each["name"] for each in tasks] == ["k", "aclrtMemcpyAsync"]
