"""Separates two talkers on two microphones, step by step, with each per-bin method and each of three solvers."""

import numpy as np

from roomears.bss import activity, cspec, demixing, ica, robustica, rr_ica, sct, stft
from roomears.reproduce.trials import Trials, images, responses
from roomears.sim.bsseval import Scorer

FRAME = 2048
MICS = np.array([[2.98, 1.0, 1.4], [3.02, 1.0, 1.4]])
TALKERS = [[2.2, 1.9, 1.5], [3.7, 2.0, 1.5]]

# A simulated room, so that the truth is known. With your own file: audio = soundfile.read(path)[0].T
heard = images(Trials().speech(2, seconds=5, seed=0), responses((6, 5, 2.7), 0.2, MICS, TALKERS, seed=0))
audio, scorer = heard.sum(axis=0), Scorer(heard[:, 0])

spectra, hz = stft.forward(audio, FRAME), stft.frequencies(FRAME)
for method in (ica.scaled_natural_gradient, rr_ica.rr_ica, robustica.robustica):
    matrices = method(spectra)
    separated, mixing = demixing.apply(matrices, spectra), demixing.to_mixing(matrices)
    for solver in (sct, cspec, activity):
        ordered = demixing.reordered(matrices, solver.permutation(separated, mixing, hz, MICS))
        filters = demixing.filters(demixing.smoothed(demixing.minimal_distortion(ordered, channel=0)))
        sdr_db, sir_db = scorer.matched_db(demixing.filtered(filters, audio))
        print(f"{method.__name__:24} {solver.__name__:22} SIR {sir_db.mean():4.1f} dB, SDR {sdr_db.mean():4.1f} dB")
