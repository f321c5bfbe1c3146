"""A kernel as a PyTorch operator: on the simulator, and as an extension for the card.

Nothing here imports torch until an operator is registered.
"""

from ascdsl import exports
from ascdsl.pytorch.schema import struct_values as struct_values
from ascdsl.pytorch.simulated import torch_op as torch_op

exports.declare(globals())
