"""Blind source separation: the methods of Nesta (2010) and of Albataineh and Salem, as plain functions on arrays.

Axes: audio (channel, sample), spectra (bin, channel, frame), weights (bin, source, frame),
demixing (bin, source, channel), mixing (bin, channel, source), order (bin, place).
Microphones are (channel, 3), in metres. Import the module that you need: `from roomears.bss import ica`.
"""
