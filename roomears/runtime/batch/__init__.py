"""Many rigs through Dask.

`run` takes the rigs that `corpus` finds and passes over those whose `receipt` holds. `dispatch` sends the rest to a
`cluster`, where each `worker` thread hands its `job` to a `child` process. Sound and results go by the file system.
"""
