"""The kernel leaves the mask in counter mode for the next one."""

import ascdsl as asc


@asc.jit  # warning: uninitialized, counter mode
def kernel():
    asc.init_soc_state()
    asc.set_mask_count()


def launch():
    return kernel[1]()
