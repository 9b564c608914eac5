"""Others' methods that the papers compare with, as per-bin methods."""

import numpy as np

from roomears.dsp.units import Complexes
from roomears.sim.rooms import pra


def auxiva(spectra: Complexes) -> Complexes:
    by_frame = (spectra / spectra.std()).transpose(2, 0, 1).astype(complex)
    return np.asarray(pra.bss.auxiva(by_frame, n_iter=30, proj_back=False, return_filters=True)[1])
