"""The experiments by name. Each runs from the module of that name."""

EXPERIMENTS = {
    "rr-ica": "Thesis 4, Tables I and V: RR-ICA by the length of the signal",
    "regularisers": "Thesis 4, figures 4.4 and 4.5: what each regulariser does to the model error",
    "sct-permutation": "Thesis 5, Table 5.2: permutation errors under the SCT",
    "many-sources": "Thesis 5.5.1 and 5.5.3: locating and separating more sources than microphones",
    "cspec": "Thesis 6.6: cSPEC against TDOAs alone",
    "echo": "Thesis 7: semi-blind echo cancellation",
    "cooperation": "Thesis 8, Table 8.2 and figures 8.3 and 8.4: Cooperative Wiener-ICA",
    "topologies": "Thesis 8.5: the ring against a star and gossip",
    "two-stage": "Thesis 9.3: the two-stage system, with sources that change place",
    "recognition": "Thesis 9.5: speech recognition before and after",
    "robustica": "Albataineh and Salem, section V: RobustICA and its six permutation solvers",
}
