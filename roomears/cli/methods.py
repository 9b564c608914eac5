"""`roomears methods`."""


def methods() -> None:
    """List the methods and permutation solvers, and when to use each."""
    from roomears.cli.text import table
    from roomears.coordinator.methods import METHODS, SOLVERS

    rows = [
        [own.name, "yes" if own.is_live else "no", (own.solver or "its own") if own.is_per_bin else "-", own.use]
        for own in METHODS
    ]
    print(table([["--method", "Live", "Permutation", "When to use it"], *rows]), end="\n\n")
    print(table([["--permutation", "What it goes by"], *([own.name, own.use] for own in SOLVERS)]))
    print("\nEither option also takes your own code, as FILE.py:NAME or MODULE:NAME.")
