"""The two things that a card needs, and numba-cuda's simulator lacks."""

import operator

from numba import config, cuda

# A card fuses a * b + c and rounds once. This product is rounded by itself, as it is on the CPU.
rounded_product = operator.mul if config.ENABLE_CUDASIM else cuda.libdevice.dmul_rn
# From shared memory that is so aligned, one instruction loads 16 bytes.
ALIGNMENT = None if config.ENABLE_CUDASIM else 16
