"""Finds the directions of three talkers with two microphones, by adding up the states of short blocks."""

import numpy as np

from roomears.bss import demixing, gcc, gsct, rr_ica, sct, stft
from roomears.reproduce.trials import Trials, images, responses

FRAME, BLOCK = 1024, 20  # samples, and frames: 0.3 s, in which one or two talkers are the loudest
CENTRE = np.array([3.0, 1.0, 1.4])
MICS = CENTRE + np.array([[-0.13, 0, 0], [0.13, 0, 0]])
TRUE_DEG = np.array([45, 80, 125])

talkers = CENTRE + 1.3 * np.stack([np.cos(np.radians(TRUE_DEG)), np.sin(np.radians(TRUE_DEG)), 0 * TRUE_DEG], axis=1)
audio = images(Trials().speech(3, seconds=6, seed=0), responses((6, 5, 2.7), 0.3, MICS, talkers, seed=0)).sum(axis=0)

spectra, hz = stft.forward(audio, FRAME), stft.frequencies(FRAME)
blocks = np.array_split(spectra, spectra.shape[2] // BLOCK, axis=2)
mixings = np.array([demixing.to_mixing(rr_ica.rr_ica(block)) for block in blocks])

azimuths_deg = np.arange(181)
tdoas_s = gsct.from_directions(MICS, azimuths_deg)
by_states = gsct.peaks(mixings, hz, tdoas_s, sources=3)
lags_s = tdoas_s[:, 1] - tdoas_s[:, 0]
by_gcc = np.interp(sct.peaks(gcc.phat(spectra, hz, lags_s).mean(axis=0), lags_s, 3), lags_s, azimuths_deg)
for name, found in (("truth", TRUE_DEG), ("GSCT", azimuths_deg[by_states]), ("GCC-PHAT", by_gcc)):
    print(f"{name:9}", *np.sort(found).round().astype(int), "degrees")
