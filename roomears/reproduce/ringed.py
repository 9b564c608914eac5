"""Only `echo` still takes `panels` from here."""

from roomears.reproduce.support.plots import panels as panels
