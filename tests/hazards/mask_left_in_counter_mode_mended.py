"""The kernel restores the mask mode before it ends."""

import ascdsl as asc


@asc.jit
def kernel():
    asc.init_soc_state()
    asc.set_mask_count()
    asc.set_mask_norm()
    asc.reset_mask()


def launch():
    return kernel[1]()
