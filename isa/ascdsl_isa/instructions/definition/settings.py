"""The masks and modes that outlive a kernel, so that the next kernel on the core inherits them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import attrs

from ascdsl_isa.diagnostics import Fault, Kind
from ascdsl_isa.machine.core import State

MASK_NORMAL, MASK_COUNTER = 1, 2
MASK_CHOSEN = 2
"""State.MASK_SET after set_vector_mask has turned some lanes off."""


@attrs.frozen
class Setting:
    name: str
    """What an instruction relies on."""
    setter: str
    """The call that gives it a known value."""
    left: str = ""
    """What a kernel should not exit with."""
    resetter: str = ""
    is_left: Callable[[int], bool] = bool


_INIT = "init_soc_state()"
_MASK = "the vector mask state"
_LOOP_MODE = "the loop mode of copies"

# fmt: off
SETTINGS = {
    State.MASK_MODE: Setting(
        _MASK, _INIT, "the vector mask in counter mode", "set_mask_norm()",
        lambda mode: mode == MASK_COUNTER,
    ),
    State.MASK_SET: Setting(
        _MASK, _INIT, "the vector mask of its last set_vector_mask", "reset_mask()",
        lambda how: how == MASK_CHOSEN,
    ),
    State.ATOMIC_OP: Setting("the atomic mode", _INIT, "atomic stores on", "set_atomic_none()"),
    State.HF32: Setting("the HF32 mode", _INIT, "HF32 on", "set_hf32_mode(False)"),
    State.HF32_TIES_AWAY: Setting(
        "the rounding of HF32", _INIT, "HF32 rounding ties away from zero",
        "set_hf32_trans_mode(False)",
    ),
    State.LOOP_IN_SIZES: Setting(
        _LOOP_MODE, _INIT, "the loop mode on for copies to UB",
        "reset_loop_mode_para(DataCopyMVType.OUT_TO_UB)",
    ),
    State.LOOP_OUT_SIZES: Setting(
        _LOOP_MODE, _INIT, "the loop mode on for copies to GM",
        "reset_loop_mode_para(DataCopyMVType.UB_TO_OUT)",
    ),
    State.LOAD_REPEAT: Setting(
        "the repeats of 3D loads", "set_load_data_repeat()", "3D loads set to repeat",
        "set_load_data_repeat(LoadDataRepeatParam())",
        lambda packed: packed >> 16 & 0xFF != 0,  # see Repeat in cube/load_settings.py
    ),
    State.CAST_BY_TRAIT: Setting("CTRL", _INIT, "bit 60 of CTRL off", "set_ctrl_spr(60, 60, 1)"),
    State.HALF_SATURATES: Setting("CTRL", _INIT, "bit 48 of CTRL off", "set_ctrl_spr(48, 48, 1)"),
    State.CAST_WRAPS: Setting("CTRL", _INIT, "bit 59 of CTRL on", "set_ctrl_spr(59, 59, 0)"),
    State.LOAD_PADDING: Setting("the padding value of 3D loads", "set_load_data_padding_value()"),
    State.FIX_QUANT: Setting("the quantisation scale", "set_fix_pipe_pre_quant_flag()"),
}
# fmt: on


def inherited(mnemonic: str, states: Iterable[State]) -> Fault:
    """The warning for an instruction that relies on settings which its kernel has not set."""
    settings = [SETTINGS[state] for state in states]
    names = " and ".join(dict.fromkeys(each.name for each in settings))
    setters = " and ".join(dict.fromkeys(each.setter for each in settings))
    return Fault(
        Kind.UNINITIALIZED,
        f"{mnemonic} relies on {names}, which this kernel has not set, so it runs as the "
        f"previous kernel left it; call {setters} first",
    )


def left_changed(state: State, value: int) -> Fault | None:
    """The warning, if any, for a kernel that exits with this value."""
    setting = SETTINGS[state]
    if not setting.is_left(value):
        return None
    return Fault(
        Kind.UNINITIALIZED,
        f"the kernel exits with {setting.left}, which the next kernel on this core inherits; "
        f"call {setting.resetter} before it returns",
    )
