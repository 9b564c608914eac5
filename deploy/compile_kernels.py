"""Compiles the live kernels of the roles in the arguments, for every choice that a settings file can make."""

import sys
from itertools import product

from roomears.coordinator.live.warm_up import warm_up as warm_up_coordinator
from roomears.coordinator.methods import METHODS
from roomears.coordinator.options import Options
from roomears.node.warm_up import warm_up as warm_up_node

if "node" in sys.argv[1:]:
    warm_up_node()
if "coordinator" in sys.argv[1:]:
    for method, output in product([own.name for own in METHODS if own.is_live], ("filter", "mask")):
        warm_up_coordinator(Options(method=method, output=output))
