"""What follows from the one declaration of a params struct, and the signatures that help shows."""

import inspect

import pytest

import ascdsl as asc
from ascdsl_backends.ascendc.header import generated_headers


def test_a_struct_shows_its_defaults_and_ranges():
    shown = inspect.signature(asc.DataCopyParams).parameters.values()
    assert [(each.name, each.default) for each in shown] == [
        ("block_count", 1),
        ("block_len", 0),
        ("src_stride", 0),
        ("dst_stride", 0),
    ]
    assert "block_count: 0 to 4095 (bursts)" in asc.DataCopyParams.__doc__


def test_each_language_keeps_its_own_default():
    in_cpp = generated_headers()["ascdsl/generated_calls.h"].partition("struct Nd2NzParams {")[2]
    assert in_cpp.lstrip().startswith("int64_t ndNum{};")
    assert asc.Nd2NzParams().nd_num == 1


def test_a_misspelt_field_is_an_error():
    with pytest.raises(AttributeError, match="blockLen"):
        asc.DataCopyParams().blockLen = 1


def test_no_public_function_hides_its_parameters():
    functions = {name: getattr(asc, name) for name in asc.__all__}
    hidden = [
        name
        for name, each in functions.items()
        if callable(each)
        and not isinstance(each, type)
        and {"args", "kwargs"} <= inspect.signature(each).parameters.keys()
    ]
    assert hidden == ["vf_call"]  # it passes them on
    assert list(inspect.signature(asc.cast).parameters)[:4] == ["dst", "src", "round_mode", "count"]
    assert "cast(dst, src, round_mode, mask, repeat_times" in asc.cast.__doc__
